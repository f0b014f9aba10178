#include "core/attempt.h"

#include <stdlib.h>

#include "base/json_members.h"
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
#define REST_KEY "rest"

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

static bool is_among(struct json_span key, const char *const *keys)
{
    while (*keys && !json_span_is(key, *keys))
        keys++;
    return *keys;
}

static bool are_listed(const char *const *keys)
{
    while (*keys && is_among(json_span_of(*keys), listed_keys))
        keys++;
    return !*keys;
}

/* The latest of each fact. */
struct merger {
    const char *const *keys; /* The only ones that are wanted, or NULL. */
    struct json_members members;
    json_t *trials; /* In place of that member, once an event has added one. */
    struct strbuf trials_text;
};

#define AUTO_MERGER CLEANUP(merger_free) struct merger

static void merger_free(struct merger *self)
{
    json_members_free(&self->members);
    json_decref(self->trials);
    strbuf_free(&self->trials_text);
}

static void add_trial(struct merger *self, struct json_span text)
{
    AUTO_JSON *trial = json_span_parse(text);
    struct json_span listed = json_members_take(&self->members, "trials");

    if (listed.length) {
        json_decref(self->trials);
        self->trials = json_span_parse(listed);
    }
    if (json_get_long(trial, "number") == (long)json_array_size(self->trials) + 1)
        json_array_append(self->trials, trial);
}

/* A line from a disk may have been torn, and then counts for nothing. */
static void merge_events(struct merger *self, struct json_span lines, bool may_be_torn)
{
    for (size_t at = 0; at < lines.length;) {
        const char *start = lines.start + at;
        const char *newline = memchr(start, '\n', lines.length - at);
        struct json_span line = {start, newline ? (size_t)(newline - start) : lines.length - at};
        struct json_scan scan = json_scan_inside(line, '{');
        struct json_span trial = {0};
        at += line.length + 1;
        if (may_be_torn && !json_is_readable(line.start, line.length))
            continue;
        for (struct json_span key; json_scan_key(&scan, &key);) {
            struct json_span value = json_scan_value(&scan);
            if (json_span_is(key, REST_KEY) && self->keys && are_listed(self->keys))
                break;
            if (json_span_is(key, "trial"))
                trial = value;
            else if (self->keys ? is_among(key, self->keys)
                                : !json_span_is(key, "event") && !json_span_is(key, REST_KEY))
                json_members_set(&self->members, key, value);
        }
        if (trial.length)
            add_trial(self, trial);
    }
}

static struct json_members *merged_facts(struct merger *self)
{
    struct strbuf *text = &self->trials_text;

    if (!self->trials || json_members_get(&self->members, "trials").length)
        return &self->members;
    AUTO_JSON *statistics = trials_statistics(self->trials);
    json_write(text, self->trials);
    size_t length = text->length;
    json_write(text, statistics);
    json_members_set(&self->members, json_span_of("trials"),
                     (struct json_span){text->data, length});
    json_members_set(&self->members, json_span_of("trial_stats"),
                     json_span_of(text->data + length));
    return &self->members;
}

static bool may_have_any(struct json_span text, const char *const *keys)
{
    while (*keys && !(text.length && memmem(text.start, text.length, *keys, strlen(*keys))))
        keys++;
    return *keys;
}

struct attempt_facts attempt_facts(const struct attempt *attempt)
{
    return attempt_some_facts(attempt, NULL);
}

struct attempt_facts attempt_some_facts(const struct attempt *attempt, const char *const *keys)
{
    struct attempt_facts facts = {.source = attempt ? json_object() : NULL};
    struct json_span text =
        attempt ? attempt_text(attempt, spool_window_at_hand()) : (struct json_span){0};
    AUTO_MERGER merger = {.keys = keys};

    if (!keys || may_have_any(text, keys))
        merge_events(&merger, text, false);
    const struct json_members *all = merged_facts(&merger);
    for (size_t i = 0; i < all->count; i++)
        json_object_setn_new_nocheck(facts.source, all->items[i].key.start,
                                     all->items[i].key.length,
                                     json_span_parse(all->items[i].value));
    record_read(fields, &facts, facts.source);
    return facts;
}

void attempt_facts_free(struct attempt_facts *facts)
{
    record_release(fields, facts);
    json_decref(TAKE(facts->source));
}

static void take_standing(struct attempt *attempt, struct json_span key, struct json_span value)
{
    record_scan(standing, attempt, key, value);
    attempt->has_remarks = attempt->has_remarks || is_among(key, remarks);
}

bool attempt_scan_member(struct json_scan *scan, struct json_span *key, struct json_span *value)
{
    if (!json_scan_key(scan, key))
        return false;
    *value = json_scan_value(scan);
    long rest = json_span_is(*key, REST_KEY) ? json_span_long(*value) : 0;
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
    for (struct json_span value; attempt_scan_member(scan, &key, &value);)
        take_standing(attempt, key, value);
    attempt->is_spooled = true;
    attempt->spooled = (struct spooled){piece.spool, piece.offset + (size_t)(start - text),
                                        (size_t)(scan->at - start)};
}

static void move_member(struct strbuf *line, struct json_members *all, const char *key)
{
    json_member_write(line, json_span_of(key), json_members_take(all, key));
}

/* Takes the members out of `all`. */
static void write_closed(struct strbuf *line, struct json_members *all)
{
    AUTO_STRBUF rest = {0};

    for (const struct field *field = standing; field->key; field++)
        move_member(line, all, field->key);
    for (const char *const *key = remarks; *key; key++)
        move_member(line, all, *key);
    for (const char *const *key = listed_keys; *key; key++)
        move_member(line, all, *key);
    json_members_write(&rest, all);
    strbuf_add_text(line, ",\"" REST_KEY "\":");
    strbuf_add_number(line, (long)rest.length);
    strbuf_add(line, strbuf_text(&rest), rest.length);
}

void attempt_replay(struct attempt *attempt, const char *text, size_t length)
{
    AUTO_MERGER merger = {0};
    AUTO_STRBUF number = {0};
    struct strbuf line = {0};

    attempt_take_back(attempt);
    merge_events(&merger, (struct json_span){attempt->stored.data, attempt->stored.length}, false);
    merge_events(&merger, (struct json_span){text, length}, true);
    struct json_members *all = merged_facts(&merger);
    strbuf_add_number(&number, attempt->number);
    json_members_set(all, json_span_of("number"), json_span_of(number.data));
    for (size_t i = 0; i < all->count; i++)
        take_standing(attempt, all->items[i].key, all->items[i].value);
    strbuf_reserve(&line, MAX(length, attempt->stored.length));
    if (attempt_is_closed(attempt))
        write_closed(&line, all);
    else
        json_members_write(&line, all);
    line.data[0] = '{';
    strbuf_add_text(&line, "}\n");
    strbuf_free(&attempt->stored);
    attempt->stored = line;
}

void attempt_add(struct attempt *attempt, const struct attempt_facts *event, struct strbuf *written)
{
    AUTO_JSON *object = record_write(fields, event, json_object());

    if (event->event == EVENT_TIDIED)
        json_set_bool(object, "tidying", false);
    if (event->next.token && !event->next.job_id)
        json_object_set_new(object, "next_job_id", json_null());
    attempt_take_back(attempt);
    AUTO_STRBUF line = {0};
    json_write_line(&line, object);
    struct json_scan scan = json_scan_inside(json_span_of(line.data), '{');
    for (struct json_span key; json_scan_key(&scan, &key);)
        take_standing(attempt, key, json_scan_value(&scan));
    strbuf_add(written, line.data, line.length);
    strbuf_add(&attempt->stored, line.data, line.length);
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
