#include "model/attempt.h"

#include <stdlib.h>

#include "model/trials.h"

#define FACT(member) FIELD(attempt_facts, member)

static const char *const event_names[] = {"",       "start",  "warning",   "interrupted",
                                          "trial",  "end",    "successor", "correction",
                                          "tidied", "notice", NULL};

/* clang-format off */
static const struct field fields[] = {
    FIELD_NAMED(attempt_facts, event, event_names), FACT(round), JOB_FIELDS(attempt_facts),
    FIELD_AS("slurm_job_id", attempt_facts, plain_job_id), FACT(partition),
    FIELD_AS("slurm_log_start", attempt_facts, log_start), FACT(hosts), FACT(gpus),
    FACT(ranks_per_node), FACT(script), FACT(started), FACT(deadline), FACT(checkpoint),
    FACT(params), FACT(metrics_start), FACT(warned_at), FACT(trial), FACT(trials),
    FACT(trial_stats), FIELD_NAMED(attempt_facts, ended_by, ended_by_names),
    FIELD_NAMED(attempt_facts, verdict, verdict_names), FACT(reason), FACT(caveat), FACT(ended),
    FACT(exit_code), FACT(warned), FACT(idle), FACT(tidying), FACT(bad_hosts), FACT(nodes),
    FACT(failure), FACT(last_lines), FACT(blocked), FACT(metrics), FACT(metric_notes),
    FACT(next_token), FACT(next_job_id), FACT(handed_over), FACT(notices), FACT(lease),
    FACT(lingers), {0}};
static const struct field standing[] = {
    FIELD(attempt, number), FIELD(attempt, round), FIELD_NAMED(attempt, ended_by, ended_by_names),
    FIELD_NAMED(attempt, verdict, verdict_names), FIELD(attempt, tidying), {0}};
/* clang-format on */

void attempt_free(struct attempt *attempt)
{
    strbuf_free(&attempt->stored);
}

bool attempt_is_closed(const struct attempt *attempt)
{
    return verdict_is_final(attempt->verdict) && !attempt->tidying;
}

static json_t *merge_events(json_t *all, const char *text, size_t length)
{
    const char *end = text + length;

    for (json_t *event; (event = json_read_next(&text, end)); json_decref(event)) {
        json_t *trial = json_object_get(event, "trial");
        json_object_update(all, event);
        json_t *trials = json_object_get(all, "trials");
        if (json_get_long(trial, "number") == (long)json_array_size(trials) + 1)
            json_array_append(trials, trial);
    }
    if (json_object_del(all, "trial") == 0)
        json_object_set_new(all, "trial_stats", trials_statistics(json_object_get(all, "trials")));
    json_object_del(all, "event");
    return all;
}

struct attempt_facts attempt_facts(const struct attempt *attempt)
{
    struct attempt_facts facts = {0};

    if (attempt)
        facts.source =
            merge_events(json_object(), strbuf_text(&attempt->stored), attempt->stored.length);
    record_read(fields, &facts, facts.source);
    return facts;
}

void attempt_facts_free(struct attempt_facts *facts)
{
    record_release(fields, facts);
    json_decref(TAKE(facts->source));
}

static void take_standing(struct attempt *attempt, const json_t *object)
{
    record_read(standing, attempt, object);
    for (const char *const *key = WORDS("warned_at", "caveat", "notices"); *key; key++)
        attempt->has_remarks = attempt->has_remarks || json_object_get(object, *key);
}

void attempt_restore(struct attempt *attempt, json_t *object)
{
    AUTO_STRBUF text = {0};

    take_standing(attempt, object);
    json_write_line(&text, object);
    strbuf_free(&attempt->stored);
    attempt->stored = (struct strbuf){xstrdup(text.data), text.length, text.length + 1};
}

void attempt_replay(struct attempt *attempt, const char *text, size_t length)
{
    AUTO_JSON *all =
        merge_events(json_object(), strbuf_text(&attempt->stored), attempt->stored.length);

    json_set_long(merge_events(all, text, length), "number", attempt->number);
    attempt_restore(attempt, all);
}

void attempt_add(struct attempt *attempt, const struct attempt_facts *event, struct strbuf *written)
{
    AUTO_JSON *object = record_write(fields, event, json_object());

    if (event->event == EVENT_TIDIED)
        json_set_bool(object, "tidying", false);
    take_standing(attempt, object);
    json_write_line(written, object);
    json_write_line(&attempt->stored, object);
}

bool attempt_may_linger(const struct attempt_facts *facts)
{
    return facts->source && (!facts->verdict || facts->lingers);
}

long attempt_agent_count(const struct attempt_facts *facts)
{
    return facts->script ? 1 : MAX((long)facts->hosts.count, 1);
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
        AUTO_FACTS facts = attempt_facts(is_last ? NULL : attempt);
        bool idle = is_last ? last_was_idle : facts.idle;
        end->attempts++;
        end->retries_used += !is_last && attempt->verdict == VERDICT_RETRY;
        end->idle_attempts = idle ? end->idle_attempts + 1 : 0;
    }
}
