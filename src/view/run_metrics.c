#include "view/run_metrics.h"

#include <math.h>

#include "base/text.h"
#include "metrics/number.h"
#include "store/records.h"
#include "store/results.h"

enum {
    MOST_NOTES = 3
};

struct origin {
    struct metric_run run;
    struct submission earlier;
    struct attempts attempts;
};

static void origin_free(struct origin *origin)
{
    submission_free(&origin->earlier);
    attempts_free(&origin->attempts);
}

/* Only the one run's records are read, unless a purge has left nothing but the history's copy. */
static void follow(struct origin *origin, long id, long index)
{
    const struct store *store = origin->run.store;
    struct submission *earlier = &origin->earlier;
    AUTO_PLAN plan = {0};

    if (store_load_plan(store, id, &plan, NULL) < 0 || index < 1 || index > plan.run_count)
        return;
    AUTO_FREE char *records = records_folder(&plan, index);
    origin_free(origin);
    *origin = (struct origin){.run = {store, &earlier->plan, index, &origin->attempts}};
    attempts_read(records, 1, &origin->attempts, NULL);
    if (!origin->attempts.count && !plan_reused(&plan, index) &&
        submission_load(earlier, store, id, NULL) == 0) {
        origin->run.attempts = &earlier->runs[index - 1].attempts;
        return;
    }
    submission_free(earlier);
    *earlier = (struct submission){.plan = plan};
    plan = (struct plan){0};
}

static void origin_find(struct origin *origin, const struct submission *sub, const struct run *run)
{
    origin->run = (struct metric_run){sub->store, &sub->plan, run->index, &run->attempts};
    for (long later = sub->plan.id, id;; later = id) {
        const json_t *reused = plan_reused(origin->run.plan, origin->run.index);
        const char *text = json_get_text_or(reused, "id", "");
        if (!number_scan(&text, &id) || id >= later)
            return;
        follow(origin, id, json_get_long(reused, "index"));
    }
}

struct metric_summary run_metrics(const struct submission *sub, const struct run *run)
{
    CLEANUP(origin_free) struct origin origin = {0};

    origin_find(&origin, sub, run);
    return metrics_recent(&origin.run);
}

json_t *run_curves(const struct submission *sub, const struct run *run,
                   const struct curve_request *request)
{
    CLEANUP(origin_free) struct origin origin = {0};

    origin_find(&origin, sub, run);
    return curves_read(&origin.run, request);
}

struct best {
    const char *metric;
    bool is_highest;
    bool is_found;
    double value;
};

static void take_if_better(struct best *best, double value)
{
    best->value = !best->is_found ? value : (best->is_highest ? fmax : fmin)(best->value, value);
    best->is_found = true;
}

static void take_sample(const struct metric *metric, size_t position, void *context)
{
    struct best *best = context;

    (void)position;
    if (text_equal(metric->latest.name.data, best->metric))
        take_if_better(best, metric->latest.value);
}

json_t *run_best_value(const struct submission *sub, const struct run *run, const char *metric,
                       bool is_highest)
{
    CLEANUP(origin_free) struct origin origin = {0};
    struct best best = {metric, .is_highest = is_highest};
    AUTO_METRIC_READER reader = {{.is_last = true}, .on_value = take_sample, .context = &best};
    double last;

    origin_find(&origin, sub, run);
    metric_reader_read(&reader, &origin.run);
    /* The files may be gone. */
    AUTO_METRIC_SUMMARY summary = metrics_recent(&origin.run);
    if (metric_as_number(json_object_get(summary.values, metric), &last))
        take_if_better(&best, last);
    return best.is_found ? metric_number(best.value) : NULL;
}

void note_unread_metrics(const json_t *run)
{
    const json_t *notes = json_object_get(run, "metric_notes");

    for (size_t i = 0; i < MIN(json_array_size(notes), MOST_NOTES); i++)
        note("run %s: %s", json_get_text(run, "id"), json_text_at(notes, i));
}
