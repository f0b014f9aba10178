#include "client/view/run_metrics.h"

#include "base/text.h"
#include "plugins/metrics/best_value.h"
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

json_t *run_best_value(const struct submission *sub, const struct run *run, const char *metric,
                       bool is_highest)
{
    struct metric_run origin = run_metric_origin(sub, run);

    return metric_best_value(&origin, NULL, metric, is_highest);
}

void note_unread_metrics(const json_t *run)
{
    const json_t *notes = json_object_get(run, "metric_notes");

    for (size_t i = 0; i < MIN(json_array_size(notes), MOST_NOTES); i++)
        note("run %s: %s", json_get_text(run, "id"), json_text_at(notes, i));
}
