#include "client/view/run_metrics.h"

#include <math.h>

#include "base/text.h"
#include "plugins/metrics/number.h"
#include "store/results.h"

enum {
    MOST_NOTES = 3
};

static json_t *later_patterns;

void run_metrics_use_patterns(json_t *patterns)
{
    json_decref(later_patterns);
    later_patterns = json_incref(patterns);
}

bool run_metrics_are_read_again(void)
{
    return later_patterns;
}

struct metric_run run_metric_origin(const struct submission *sub, const struct run *run)
{
    long index = run->index;
    const struct submission *origin = submission_origin(sub, &index);

    return (struct metric_run){sub->store, &origin->plan, index, &origin->runs[index - 1].attempts,
                               later_patterns};
}

struct metric_summary run_metrics(const struct submission *sub, const struct run *run)
{
    struct metric_run origin = run_metric_origin(sub, run);

    return metrics_recent(&origin);
}

json_t *run_config(const struct submission *sub, const struct run *run)
{
    struct metric_run origin = run_metric_origin(sub, run);

    return metrics_config(&origin);
}

json_t *run_curves(const struct submission *sub, const struct run *run,
                   const struct curve_request *request)
{
    struct metric_run origin = run_metric_origin(sub, run);

    return curves_read(&origin, request);
}

struct best {
    const char *metric;
    bool is_highest;
    bool is_found;
    double value;
};

/* A value that is not finite stands only until another comes. */
static void take_if_better(struct best *best, double value)
{
    if (!best->is_found || !isfinite(best->value) ||
        (isfinite(value) && (value > best->value) == best->is_highest))
        best->value = value;
    best->is_found = true;
}

static void take_sample(const struct metric *metric, size_t position, void *context)
{
    struct best *best = context;

    (void)position;
    if (text_equal(metric->latest.name.data, best->metric))
        take_if_better(best, metric->latest.value);
}

/* False if the record does not know the range, as while the attempt runs. */
static bool take_recorded(struct best *best, const struct attempt *attempt)
{
    AUTO_FACTS facts = attempt_facts(attempt);
    const json_t *range = json_object_get(facts.metric_ranges, best->metric);
    double value;

    if (metric_as_number(json_array_get(range, best->is_highest)
                             ?: json_object_get(facts.metrics, best->metric),
                         &value))
        take_if_better(best, value);
    return facts.metric_ranges;
}

json_t *run_best_value(const struct submission *sub, const struct run *run, const char *metric,
                       bool is_highest)
{
    struct metric_run origin = run_metric_origin(sub, run);
    struct best best = {metric, .is_highest = is_highest};
    AUTO_METRIC_READER reader = {{.is_last = true}, .on_value = take_sample, .context = &best};
    bool is_on_record = !later_patterns;

    for (size_t i = 0; i < origin.attempts->count && !json_object_get(later_patterns, metric); i++)
        is_on_record = take_recorded(&best, &origin.attempts->items[i]) && is_on_record;
    if (!is_on_record)
        metric_reader_read(&reader, &origin);
    return best.is_found ? metric_number(best.value) : NULL;
}

void note_unread_metrics(const json_t *run)
{
    const json_t *notes = json_object_get(run, "metric_notes");

    for (size_t i = 0; i < MIN(json_array_size(notes), MOST_NOTES); i++)
        note("run %s: %s", json_get_text(run, "id"), json_text_at(notes, i));
}
