#include "metrics/metrics.h"

#include "metrics/json_line.h"
#include "metrics/lines.h"
#include "metrics/log_metrics.h"
#include "os/path.h"

/* A supervisor may have only seconds left, so even the record's search has an end. */
enum {
    RECORD_BYTES = 64 << 20,
    LISTING_BYTES = 1 << 20
};

char *metrics_path(const char *records)
{
    return path_join(records, "metrics.jsonl");
}

static bool settle_from_line(char *line, off_t offset, void *context)
{
    struct log_metrics *metrics = context;
    bool any_open = false;
    bool any_matched = log_metrics_match(metrics, line);

    (void)offset;
    for (size_t i = 0; i < metrics->count; i++) {
        struct log_metric *metric = &metrics->items[i];
        metric->settled = metric->settled || (any_matched && metric->matched);
        any_open = any_open || !metric->settled;
    }
    return any_open;
}

/* Back through the attempts, as far as one whose record sums up those before it. */
static json_t *latest_in_attempts(const char *records, const json_t *settings,
                                  const struct attempts *attempts, off_t most)
{
    AUTO_LOG_METRICS metrics = log_metrics_new(settings);
    json_t *latest = NULL;

    for (size_t i = attempts->count; !latest && i-- > 0;) {
        const struct attempt *attempt = &attempts->items[i];
        AUTO_STRVEC paths = {0};
        if (attempt->verdict != VERDICT_NONE) {
            AUTO_JSON *facts = attempt_facts(attempt);
            const json_t *recorded = json_object_get(facts, "metrics");
            latest = json_is_object(recorded) ? json_deep_copy(recorded) : NULL;
        } else if (metrics.count) {
            log_metrics_paths(records, attempt, &paths);
        }
        for (size_t j = 0; j < paths.count; j++)
            lines_backwards(paths.items[j], most, settle_from_line, &metrics);
    }
    latest = latest ? latest : json_object();
    for (size_t i = 0; i < metrics.count; i++)
        if (metrics.items[i].settled)
            json_object_set_new(latest, metrics.items[i].name,
                                metric_number(metrics.items[i].value));
    return latest;
}

struct file_search {
    struct metric_line line;
    json_t *found;
};

static bool take_new_names(char *text, off_t offset, void *context)
{
    struct file_search *search = context;

    (void)offset;
    metric_line_parse(&search->line, text);
    for (size_t i = 0; i < search->line.count; i++) {
        const char *name = metric_line_name(&search->line, i);
        if (!json_object_get(search->found, name) && json_object_size(search->found) < MOST_METRICS)
            json_object_set_new(search->found, name, metric_field_value(&search->line.fields[i]));
    }
    return json_object_size(search->found) < MOST_METRICS;
}

static json_t *latest_within(const char *records, const json_t *settings,
                             const struct attempts *attempts, off_t most)
{
    AUTO_FREE char *path = metrics_path(records);
    AUTO_JSON *from_file = json_object();
    struct file_search search = {.found = from_file};
    json_t *latest = latest_in_attempts(records, settings, attempts, most);
    const char *name;
    json_t *value;

    lines_backwards(path, most, take_new_names, &search);
    metric_line_free(&search.line);
    json_object_foreach (from_file, name, value)
        if (json_object_size(latest) < MOST_METRICS || json_object_get(latest, name))
            json_object_set(latest, name, value);
    return latest;
}

json_t *metrics_latest(const char *records, const json_t *settings, const struct attempts *attempts)
{
    return latest_within(records, settings, attempts, RECORD_BYTES);
}

json_t *metrics_recent(const char *records, const json_t *settings, const struct attempts *attempts)
{
    return latest_within(records, settings, attempts, LISTING_BYTES);
}
