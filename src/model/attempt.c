#include "model/attempt.h"

#include <stdlib.h>

#include "model/trials.h"

#define FACT(member) FIELD(attempt_facts, member)

static const char *const event_names[] = {
    "",           "start",  "warning", "interrupted", "trial",   "end",          "successor",
    "correction", "tidied", "notice",  "training",    "reserve", "resubmission", NULL};

/* clang-format off */
static const struct field resubmission[] = {
    FIELD(resubmission, token), FIELD(resubmission, job_id), FIELD(resubmission, request),
    FIELD(resubmission, refusal), FIELD(resubmission, needs_success),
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
    FACT(next_token), FACT(next_job_id), FACT(handed_over), FACT(notices), FACT(lease),
    FACT(lingers), FACT(host_faults), FACT(own_host), FACT(spare_nodes), FACT(job_eligible),
    FACT(job_started), FACT(keeps_reserve), FACT(reserve_job_id), FACT(reserve_token),
    FACT(lease_wait), FACT(training_at), FACT(stays), FACT(is_retry), FACT(saved_at),
    FACT(worker_lease), FACT(point), FACT(stopped_at),
    FACT(metric_ranges), {0}};
static const struct field standing[] = {
    FIELD(attempt, number), FIELD(attempt, round), FIELD_NAMED(attempt, ended_by, ended_by_names),
    FIELD_NAMED(attempt, verdict, verdict_names), FIELD(attempt, tidying), {0}};
/* clang-format on */

static const char *const remarks[] = {"warned_at", "caveat", "notices", NULL};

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

static void take_back(struct attempt *attempt)
{
    AUTO_WINDOW window = {0};

    if (!attempt->is_spooled)
        return;
    struct json_span text = attempt_text(attempt, &window);
    attempt->is_spooled = false;
    attempt->stored = (struct strbuf){0};
    strbuf_add(&attempt->stored, text.start, text.length);
    strbuf_add_char(&attempt->stored, '\n');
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
    AUTO_WINDOW window = {0};

    if (!attempt)
        return facts;
    struct json_span text = attempt_text(attempt, &window);
    facts.source = merge_events(json_object(), text.start ?: "", text.length);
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

void attempt_restore(struct attempt *attempt, struct json_scan *scan, const char *text,
                     struct spooled piece)
{
    struct json_span key;

    if (!json_scan_enter(scan, '{'))
        return;
    const char *start = scan->at - 1;
    while (json_scan_key(scan, &key)) {
        record_scan(standing, attempt, key, json_scan_value(scan));
        for (const char *const *remark = remarks; *remark; remark++)
            attempt->has_remarks = attempt->has_remarks || json_span_is(key, *remark);
    }
    attempt->is_spooled = true;
    attempt->spooled = (struct spooled){piece.spool, piece.offset + (size_t)(start - text),
                                        (size_t)(scan->at - start)};
}

void attempt_replay(struct attempt *attempt, const char *text, size_t length)
{
    take_back(attempt);
    AUTO_JSON *all =
        merge_events(json_object(), strbuf_text(&attempt->stored), attempt->stored.length);

    json_set_long(merge_events(all, text, length), "number", attempt->number);
    take_standing(attempt, all);
    strbuf_set_length(&attempt->stored, 0);
    json_write_line(&attempt->stored, all);
}

void attempt_add(struct attempt *attempt, const struct attempt_facts *event, struct strbuf *written)
{
    AUTO_JSON *object = record_write(fields, event, json_object());

    if (event->event == EVENT_TIDIED)
        json_set_bool(object, "tidying", false);
    take_back(attempt);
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
        end->retries_used += !is_last && (attempt->verdict == VERDICT_RETRY || facts.is_retry);
        end->idle_attempts = idle ? end->idle_attempts + 1 : 0;
    }
}
