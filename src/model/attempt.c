#include "model/attempt.h"

#include <stdlib.h>
#include <string.h>

void attempt_free(struct attempt *attempt)
{
    string_replace(&attempt->facts, NULL);
}

bool attempt_is_closed(const struct attempt *attempt)
{
    return verdict_is_final(attempt->verdict) && !attempt->tidying;
}

json_t *attempt_facts(const struct attempt *attempt)
{
    json_t *facts = attempt->facts ? json_read(attempt->facts, strlen(attempt->facts)) : NULL;

    return facts ? facts : json_object();
}

static void keep_facts(struct attempt *attempt, json_t *facts)
{
    AUTO_STRBUF text = {0};

    json_object_del(facts, "event");
    json_set_long(facts, "number", attempt->number);
    attempt->round = json_get_long(facts, "round");
    attempt->ended_by = ended_by_parse(json_get_text(facts, "ended_by"));
    attempt->verdict = verdict_parse(json_get_text(facts, "verdict"));
    attempt->tidying = json_get_bool(facts, "tidying");
    json_write(&text, facts);
    string_replace(&attempt->facts, xstrdup(text.data));
}

void attempt_replay(struct attempt *attempt, const char *text, size_t length)
{
    AUTO_JSON *facts = attempt_facts(attempt);
    const char *end = text + length;

    for (json_t *event; (event = json_read_next(&text, end)); json_decref(event))
        json_object_update(facts, event);
    keep_facts(attempt, facts);
}

void attempt_add(struct attempt *attempt, const json_t *event)
{
    AUTO_JSON *facts = attempt_facts(attempt);

    json_object_update(facts, (json_t *)event);
    keep_facts(attempt, facts);
}

long attempt_agent_count(const json_t *facts)
{
    long hosts = (long)json_array_size(json_object_get(facts, "hosts"));

    return json_get_bool(facts, "script") ? 1 : MAX(hosts, 1);
}

void attempts_free(struct attempts *attempts)
{
    for (size_t i = 0; i < attempts->count; i++)
        attempt_free(&attempts->items[i]);
    free(attempts->items);
    *attempts = (struct attempts){0};
}

struct attempt *attempts_last(const struct attempts *attempts)
{
    return attempts->count ? &attempts->items[attempts->count - 1] : NULL;
}

void attempts_count_into(const struct attempts *attempts, long round, bool last_was_idle,
                         struct attempt_end *end)
{
    end->attempts = end->retries_used = end->idle_attempts = 0;
    for (size_t i = 0; i < attempts->count; i++) {
        const struct attempt *attempt = &attempts->items[i];
        if (attempt->round != round)
            continue;
        bool is_last = i + 1 == attempts->count;
        AUTO_JSON *facts = is_last ? NULL : attempt_facts(attempt);
        bool idle = is_last ? last_was_idle : json_get_bool(facts, "idle");
        end->attempts++;
        end->retries_used += !is_last && attempt->verdict == VERDICT_RETRY;
        end->idle_attempts = idle ? end->idle_attempts + 1 : 0;
    }
}
