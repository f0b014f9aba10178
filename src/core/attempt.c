#include "core/attempt.h"

#include <stdlib.h>

#include "core/trials.h"

#define FACT(member) FIELD(attempt_facts, member)

static const char *const event_names[] = {
    "",         "start",     "warning",      "interrupted", "trial",
    "end",      "successor", "correction",   "tidied",      "notice",
    "training", "reserve",   "resubmission", "exit",        NULL};

/* clang-format off */
static const struct field resubmission[] = {
    JOB_FIELDS(resubmission), FIELD_AS("refusal", resubmission, job.refusal),
    FIELD(resubmission, request), FIELD(resubmission, needs_success),
    FIELD(resubmission, needs_failure), {0}};
static const struct field fields[] = {
    FIELD_NESTED(attempt_facts, resubmission, resubmission), FACT(linked), FACT(unfollowed),
    FIELD_NAMED(attempt_facts, event, event_names), FACT(round), JOB_FIELDS(attempt_facts),
    FIELD_AS("slurm_job_id", attempt_facts, plain_job_id), FACT(partition),
    FIELD_AS("slurm_log_start", attempt_facts, log_start), FACT(hosts), FACT(gpus),
    FACT(ranks_per_node), FACT(script), FACT(started), FACT(deadline), FACT(checkpoint),
    FACT(params), FACT(metrics_start), FACT(warned_at), FACT(trial), FACT(trials),
    FACT(trial_stats), FIELD_NAMED(attempt_facts, ended_by, ended_by_names),
    FIELD_NAMED(attempt_facts, verdict, verdict_names), FACT(reason), FACT(caveat), FACT(ended),
    FACT(exit_code), FACT(warned), FACT(idle), FACT(tidying), FACT(bad_hosts), FACT(nodes),
    FACT(failure), FACT(last_lines), FACT(blocked), FACT(metrics), FACT(metric_notes),
    FIELD_AS("next_token", attempt_facts, next.token),
    FIELD_AS("next_job_id", attempt_facts, next.job_id), FACT(handed_over), FACT(notices), FACT(lease),
    FACT(lingers), FACT(host_faults), FACT(own_host), FACT(spare_nodes), FACT(job_eligible),
    FACT(job_started), FACT(keeps_reserve),
    FACT(lease_wait), FACT(training_at), FACT(stays), FACT(is_retry), FACT(saved_at),
    FACT(worker_lease), FACT(point), FACT(stopped_at), FACT(outputs),
    FACT(metric_ranges), FACT(config), {0}};
static const struct field standing[] = {
    FIELD(attempt, number), FIELD(attempt, round), FIELD_NAMED(attempt, ended_by, ended_by_names),
    FIELD_NAMED(attempt, verdict, verdict_names), FIELD(attempt, tidying), {0}};
/* clang-format on */

static const char *const remarks[] = {"warned_at", "caveat", "notices", NULL};

/* With the standing and the remarks, these are all that is read of most attempts in a history. */
static const char *const listed_keys[] = {"started", "ended",        "params",
                                          "metrics", "metric_notes", NULL};
/* In a closed attempt it follows them, and has the length of the members after it. */
static const char rest_key[] = "rest";

void attempt_free(struct attempt *attempt)
{
    if (!attempt->is_spooled)
        strbuf_free(&attempt->stored);
}

size_t attempt_length(const struct attempt *attempt)
{
    return attempt->is_spooled ? attempt->spooled.length : MAX(attempt->stored.length, 1) - 1;
}

struct json_span attempt_text(const struct attempt *attempt, struct spool_window *window)
{
    const char *text =
        attempt->is_spooled ? spool_read(attempt->spooled, window) : attempt->stored.data;

    return (struct json_span){text, text ? attempt_length(attempt) : 0};
}

void attempt_put_away(struct attempt *attempt, struct spool **spool)
{
    if (attempt->is_spooled)
        return;
    struct spooled piece = spool_add(spool, attempt->stored.data, attempt_length(attempt));
    strbuf_free(&attempt->stored);
    attempt->spooled = piece;
    attempt->is_spooled = true;
}

void attempt_take_back(struct attempt *attempt)
{
    if (!attempt->is_spooled)
        return;
    struct json_span text = attempt_text(attempt, spool_window_at_hand());
    attempt->is_spooled = false;
    attempt->stored = (struct strbuf){0};
    strbuf_add(&attempt->stored, text.start, text.length);
    strbuf_add_char(&attempt->stored, '\n');
}

bool attempt_is_closed(const struct attempt *attempt)
{
    return verdict_is_final(attempt->verdict) && !attempt->tidying;
}

/* Into `all`, which is made if it is NULL. */
static json_t *merge_events(json_t *all, const char *text, size_t length)
{
    const char *end = text + length;

    for (json_t *event; (event = json_read_next(&text, end)); json_decref(event)) {
        json_t *trial = json_object_get(event, "trial");
        if (all)
            json_object_update(all, event);
        else if (json_is_object(event))
            all = json_incref(event);
        json_t *trials = json_object_get(all, "trials");
        if (json_get_long(trial, "number") == (long)json_array_size(trials) + 1)
            json_array_append(trials, trial);
    }
    all = all ?: json_object();
    if (json_object_del(all, "trial") == 0)
        json_object_set_new(all, "trial_stats", trials_statistics(json_object_get(all, "trials")));
    json_object_del(all, "event");
    json_object_del(all, rest_key);
    return all;
}

struct attempt_facts attempt_facts(const struct attempt *attempt)
{
    struct attempt_facts facts = {0};

    if (!attempt)
        return facts;
    struct json_span text = attempt_text(attempt, spool_window_at_hand());
    facts.source = merge_events(NULL, text.start ?: "", text.length);
    record_read(fields, &facts, facts.source);
    return facts;
}

struct attempt_facts attempt_some_facts(const struct attempt *attempt, const char *const *keys)
{
    struct attempt_facts facts = {.source = attempt ? json_object() : NULL};
    struct json_span text =
        attempt ? attempt_text(attempt, spool_window_at_hand()) : (struct json_span){0};
    struct json_span name;
    bool has_any = false;

    for (const char *const *key = keys; text.length && *key && !has_any; key++)
        has_any = memmem(text.start, text.length, *key, strlen(*key));
    for (struct json_scan scan = json_scan_inside(text, '{'); has_any && !scan.failed;
         json_scan_enter(&scan, '{')) {
        while (json_scan_key(&scan, &name)) {
            struct json_span value = json_scan_value(&scan);
            for (const char *const *key = keys; *key; key++)
                if (json_span_is(name, *key))
                    json_object_set_new_nocheck(facts.source, *key, json_span_parse(value));
        }
    }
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
    for (const char *const *key = remarks; *key; key++)
        attempt->has_remarks = attempt->has_remarks || json_object_get(object, *key);
}

bool attempt_scan_member(struct json_scan *scan, struct json_span *key, struct json_span *value)
{
    if (!json_scan_key(scan, key))
        return false;
    *value = json_scan_value(scan);
    long rest = json_span_is(*key, rest_key) ? json_span_long(*value) : 0;
    if (rest > 0 && rest < scan->end - scan->at && scan->at[rest] == '}')
        scan->at += rest;
    return !scan->failed;
}

void attempt_restore(struct attempt *attempt, struct json_scan *scan, const char *text,
                     struct spooled piece)
{
    struct json_span key;

    if (!json_scan_enter(scan, '{'))
        return;
    const char *start = scan->at - 1;
    for (struct json_span value; attempt_scan_member(scan, &key, &value);) {
        record_scan(standing, attempt, key, value);
        for (const char *const *remark = remarks; *remark; remark++)
            attempt->has_remarks = attempt->has_remarks || json_span_is(key, *remark);
    }
    attempt->is_spooled = true;
    attempt->spooled = (struct spooled){piece.spool, piece.offset + (size_t)(start - text),
                                        (size_t)(scan->at - start)};
}

static void move_member(json_t *to, json_t *from, const char *key)
{
    json_object_set(to, key, json_object_get(from, key));
    json_object_del(from, key);
}

/* Takes the members out of `all`. */
static void write_closed(struct strbuf *line, json_t *all)
{
    AUTO_JSON *front = json_object();
    AUTO_STRBUF rest = {0};

    for (const struct field *field = standing; field->key; field++)
        move_member(front, all, field->key);
    for (const char *const *key = remarks; *key; key++)
        move_member(front, all, *key);
    for (const char *const *key = listed_keys; *key; key++)
        move_member(front, all, *key);
    json_write_line(&rest, all);
    json_set_long(front, rest_key, (long)(rest.length - strlen("}\n")));
    json_write(line, front);
    strbuf_set_length(line, line->length - 1);
    rest.data[0] = json_object_size(all) ? ',' : ' ';
    strbuf_add(line, rest.data, rest.length);
}

void attempt_replay(struct attempt *attempt, const char *text, size_t length)
{
    attempt_take_back(attempt);
    struct strbuf *stored = &attempt->stored;
    AUTO_JSON *all = merge_events(
        stored->length ? merge_events(NULL, stored->data, stored->length) : NULL, text, length);

    json_set_long(all, "number", attempt->number);
    take_standing(attempt, all);
    strbuf_set_length(&attempt->stored, 0);
    if (attempt_is_closed(attempt))
        write_closed(&attempt->stored, all);
    else
        json_write_line(&attempt->stored, all);
}

void attempt_add(struct attempt *attempt, const struct attempt_facts *event, struct strbuf *written)
{
    AUTO_JSON *object = record_write(fields, event, json_object());

    if (event->event == EVENT_TIDIED)
        json_set_bool(object, "tidying", false);
    if (event->next.token && !event->next.job_id)
        json_object_set_new(object, "next_job_id", json_null());
    attempt_take_back(attempt);
    take_standing(attempt, object);
    json_write_line(written, object);
    json_write_line(&attempt->stored, object);
}

bool attempt_has_caveat(const struct attempt *attempt)
{
    if (!attempt || !attempt->has_remarks)
        return false;
    AUTO_FACTS facts = attempt_facts(attempt);
    return facts.caveat || (facts.warned_at > 0 && !facts.trials);
}

bool attempt_has_handed_over(const struct attempt_facts *facts)
{
    return facts->handed_over > 0 || facts->linked;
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

void attempts_add_kept(struct attempts *attempts, const json_t *kept)
{
    struct attempt attempt = {.number = json_get_long(kept, "number")};
    AUTO_STRBUF text = {0};

    json_write_line(&text, kept);
    attempt_replay(&attempt, text.data, text.length);
    *APPEND(attempts->items, attempts->count) = attempt;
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
        end->retries_used += !is_last && (attempt->verdict == VERDICT_RETRY || facts.is_retry);
        end->idle_attempts = idle ? end->idle_attempts + 1 : 0;
    }
}
