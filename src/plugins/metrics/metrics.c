#include "plugins/metrics/metrics.h"

#include "base/units.h"
#include "os/clock.h"
#include "plugins/metrics/ledger.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/run_config.h"
#include "plugins/metrics/saved.h"

/* A supervisor may have only seconds left, so even the search for the record has an end. */
enum {
    RECORD_SECONDS = 2,
    RECORD_BYTES = 256 << 20,
    KEEP_UP_SECONDS = 5,
    PATIENCE_SECONDS = 60, /* With a pattern that has not matched yet. */
    TAIL_BYTES = 1 << 20
};

void metric_summary_free(struct metric_summary *summary)
{
    json_decref(summary->values);
    json_decref(summary->notes);
    json_decref(summary->ranges);
    json_decref(summary->config);
}

/* An attempt's record sums up those before it. `covered` receives how many that are. */
static struct metric_summary recorded(const struct attempts *attempts, size_t *covered)
{
    struct metric_summary summary = {json_object(), .notes = json_array()};

    for (*covered = attempts->count; *covered > 0; --*covered) {
        AUTO_FACTS facts = attempt_some_facts(&attempts->items[*covered - 1],
                                              WORDS(FACT_KEY(metrics), FACT_KEY(metric_notes)));
        json_object_update(summary.values, facts.metrics);
        json_array_extend(summary.notes, facts.metric_notes);
        if (json_object_size(summary.values) || json_array_size(summary.notes))
            break;
    }
    return summary;
}

static void add_findings(struct metric_summary *summary, const struct metric_reader *reader,
                         const struct attempts *attempts)
{
    size_t covered = reader->limits.skipped_attempts;
    long last_covered = covered ? attempts->items[covered - 1].number : 0;
    const char *subject;
    json_t *note;

    json_object_foreach (reader->shared, subject, note)
        if (!json_object_get(reader->positions, subject))
            json_object_del(summary->values, subject);
    for (size_t i = 0; i < reader->count; i++) {
        const struct metric_field *field = &reader->metrics[i].latest;
        /* The logs that a record covers are not read on, so a saved value may be behind it. */
        bool is_covered = reader->metrics[i].attempt <= last_covered &&
                          !metric_sources[reader->metrics[i].source]->owns;
        if (json_object_get(summary->values, field->name.data)
                ? !is_covered
                : json_object_size(summary->values) < MOST_METRICS)
            json_object_set_new_nocheck(summary->values, field->name.data,
                                        field->text.length
                                            ? json_loads(field->text.data, JSON_DECODE_ANY, NULL)
                                            : metric_number(field->value));
    }
    json_array_clear(summary->notes);
    json_object_foreach (reader->notes, subject, note)
        json_array_append(summary->notes, note);
}

static void note_idle_patterns(struct metric_summary *summary, const struct metric_reader *reader,
                               const struct metric_run *run)
{
    AUTO_JSON *settings = plan_run_settings(run->plan, run->index);
    const char *name;
    json_t *pattern;
    AUTO_JSON *patterns = json_object();

    json_object_update(patterns, spec_metrics(settings));
    json_object_update(patterns, run->patterns);
    json_object_foreach (patterns, name, pattern) {
        AUTO_FREE char *text =
            xformat("the pattern of metric '%s' has matched no line of the output", name);
        if (json_is_string(pattern) && !json_object_get(summary->values, name) &&
            !json_object_get(reader->notes, name))
            json_array_append_new(summary->notes, json_text(text));
    }
}

static struct metric_summary read_on(struct metric_reader *reader, const struct metric_run *run)
{
    struct metric_summary summary = recorded(run->attempts, &reader->limits.skipped_attempts);

    metric_reader_read(reader, run);
    return summary;
}

void metrics_keep_up(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {.limits.deadline = clock_steady() + KEEP_UP_SECONDS};

    ledger_notice_rewrites(run);
    metric_reader_load(&reader, run);
    bool is_first = !reader.cursors;
    AUTO_METRIC_SUMMARY earlier = read_on(&reader, run);
    /* Even an empty one tells listings that they need not search. */
    if (is_first || reader.bytes_read)
        metric_reader_save(&reader, run);
}

static struct metric_summary read_to_end(struct metric_reader *reader, const struct metric_run *run)
{
    reader->limits = (struct read_limits){true, clock_steady() + RECORD_SECONDS, RECORD_BYTES,
                                          .tail = TAIL_BYTES};
    metric_reader_load(reader, run);
    struct metric_summary summary = read_on(reader, run);
    AUTO_FREE char *skipped = size_format(reader->bytes_skipped);

    if (reader->bytes_skipped)
        source_note(reader, "/",
                    "there was no time to search %s for the latest metrics; "
                    "'stint report' reads everything",
                    skipped);
    if (reader->bytes_read || reader->notes)
        metric_reader_save(reader, run);
    add_findings(&summary, reader, run->attempts);
    if (!reader->has_gaps)
        note_idle_patterns(&summary, reader, run);
    return summary;
}

static json_t *recorded_config(const struct attempts *attempts)
{
    for (size_t i = attempts->count; i-- > 0;) {
        AUTO_FACTS facts = attempt_some_facts(&attempts->items[i], WORDS(FACT_KEY(config)));
        if (json_is_object(facts.config))
            return json_copy(facts.config);
    }
    return json_object();
}

/* It can be large, so it is not recorded twice. */
static json_t *changed_config(const struct metric_reader *reader, const struct attempts *attempts)
{
    AUTO_JSON *before = recorded_config(attempts);
    AUTO_JSON *config = json_copy(before);

    run_config_collect(reader, config);
    return json_equal(config, before) ? NULL : TAKE(config);
}

struct metric_summary metrics_latest(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {0};
    struct metric_summary summary = read_to_end(&reader, run);

    summary.config = changed_config(&reader, run->attempts);
    summary.ranges = reader.has_gaps || !json_object_size(summary.values) ? NULL : json_object();
    for (size_t i = 0; summary.ranges && i < reader.count; i++) {
        const struct metric *metric = &reader.metrics[i];
        bool is_last = metric->lowest == metric->highest &&
                       metric->lowest == metric->latest.value && !metric->latest.text.length;
        if (metric->has_range && !is_last)
            json_object_set_new_nocheck(
                summary.ranges, metric->latest.name.data,
                json_pack("[oo]", metric_number(metric->lowest), metric_number(metric->highest)));
    }
    return summary;
}

struct step_span *metrics_steps(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {0};
    AUTO_METRIC_SUMMARY summary = read_to_end(&reader, run);
    struct step_span *spans = xcalloc(run->attempts->count, sizeof *spans);

    for (size_t i = 0; i < run->attempts->count; i++) {
        spans[i].attempt = run->attempts->items[i].number;
        for (size_t j = 0; j < reader.span_count; j++)
            if (reader.spans[j].attempt == spans[i].attempt)
                spans[i] = reader.spans[j];
    }
    return spans;
}

static bool is_open(const struct metric_run *run)
{
    return run->attempts->count && attempts_last(run->attempts)->verdict == VERDICT_NONE;
}

static struct metric_summary glance(struct metric_reader *reader, const struct metric_run *run)
{
    reader->limits =
        (struct read_limits){true, clock_steady(), .tail = TAIL_BYTES, .is_live = true};
    metric_reader_load(reader, run);
    reader->known_files = reader->cursors;
    return read_on(reader, run);
}

static struct metric_summary read_again(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {.limits = {true, .is_live = is_open(run)}};
    size_t covered;
    struct metric_summary summary = recorded(run->attempts, &covered);
    const char *name;
    json_t *pattern;

    json_object_foreach (run->patterns, name, pattern)
        json_object_del(summary.values, name);
    metric_reader_read(&reader, run);
    add_findings(&summary, &reader, run->attempts);
    if (run->attempts->count)
        note_idle_patterns(&summary, &reader, run);
    return summary;
}

json_t *metrics_config(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {0};
    json_t *config = recorded_config(run->attempts);

    if (!is_open(run))
        return config;
    AUTO_METRIC_SUMMARY summary = glance(&reader, run);
    run_config_collect(&reader, config);
    return config;
}

struct metric_summary metrics_recent(const struct metric_run *run)
{
    AUTO_METRIC_READER reader = {0};
    const struct attempt *last = attempts_last(run->attempts);

    if (run->patterns)
        return read_again(run);
    if (!is_open(run))
        return recorded(run->attempts, &reader.limits.skipped_attempts);
    struct metric_summary summary = glance(&reader, run);
    add_findings(&summary, &reader, run->attempts);
    AUTO_FACTS facts = attempt_facts(last);
    if (facts.training_at > 0 && clock_now() > facts.training_at + PATIENCE_SECONDS &&
        !reader.has_gaps)
        note_idle_patterns(&summary, &reader, run);
    return summary;
}
