#include "client/view/run_values.h"

#include <math.h>
#include <string.h>

#include "plugins/metrics/number.h"
#include "store/trouble.h"

static void put_away(const struct metric *metric, size_t position, void *context)
{
    struct run_values *values = context;
    struct run_value value = {(uint32_t)position, (int32_t)metric->attempt,
                              metric->axis,       metric->step,
                              metric->time,       metric->latest.value};

    spool_add(&values->spool, &value, sizeof value);
    values->count++;
}

void run_values_read(struct run_values *values, const struct submission *sub, const struct run *run)
{
    struct metric_run origin = run_metric_origin(sub, run);
    bool is_live = state_is_live(run->state);

    values->reader = (struct metric_reader){{.is_last = !is_live, .is_live = is_live},
                                            .on_value = put_away,
                                            .context = values,
                                            .takes_every_name = true};
    metric_reader_read(&values->reader, &origin);
}

bool run_values_get(struct run_values *values, size_t position, struct run_value *value)
{
    if (position >= values->count)
        return false;
    const char *bytes = spool_read(
        (struct spooled){values->spool, position * sizeof *value, sizeof *value}, &values->window);
    if (bytes)
        memcpy(value, bytes, sizeof *value);
    else
        trouble_add("cannot read a temporary file, so values are missing");
    return bytes;
}

const char *run_values_name(const struct run_values *values, const struct run_value *value)
{
    return values->reader.metrics[value->metric].latest.name.data;
}

void run_values_free(struct run_values *values)
{
    metric_reader_free(&values->reader);
    spool_free(&values->spool);
    spool_window_free(&values->window);
}

static bool is_better(double value, double than, bool is_highest)
{
    return is_highest ? value > than : value < than;
}

/* Its position among the values, or SIZE_MAX. */
static size_t find_best(struct run_values *values, const char *metric, bool is_highest,
                        struct run_value *best)
{
    size_t found = SIZE_MAX;
    size_t wanted = 0;
    struct run_value value;

    while (wanted < values->reader.count &&
           strcmp(values->reader.metrics[wanted].latest.name.data, metric) != 0)
        wanted++;
    for (size_t i = 0; run_values_get(values, i, &value); i++) {
        if (value.metric == wanted && isfinite(value.value) &&
            (found == SIZE_MAX || is_better(value.value, best->value, is_highest))) {
            *best = value;
            found = i;
        }
    }
    return found;
}

/* With no axis, a whole attempt is one step. */
static bool share_a_step(const struct run_value *a, const struct run_value *b)
{
    return a->attempt == b->attempt && a->axis == b->axis &&
           (a->axis == NO_AXIS || a->step == b->step);
}

/* Where a step has several values of the judged metric, they pair up with as many of another. */
static void take_step(struct run_values *values, size_t best_at, const struct run_value *best,
                      json_t *metrics)
{
    AUTO_FREE struct {
        size_t count;
        double paired;
        double last;
    } *found = xcalloc(values->reader.count, sizeof *found);
    struct run_value value;
    size_t turn = 0;

    for (size_t i = 0; i < best_at && run_values_get(values, i, &value); i++)
        turn += value.metric == best->metric && share_a_step(&value, best);
    for (size_t i = 0; run_values_get(values, i, &value); i++) {
        if (!share_a_step(&value, best))
            continue;
        if (found[value.metric].count++ == turn)
            found[value.metric].paired = value.value;
        found[value.metric].last = value.value;
    }
    size_t turns = found[best->metric].count;
    for (size_t i = 0; i < values->reader.count; i++) {
        const struct metric *metric = &values->reader.metrics[i];
        bool is_paired = found[i].count == turns;
        bool is_the_step = metric->own_axis != NO_AXIS && metric->own_axis == best->axis;
        if (is_paired || (found[i].count && (turns == 1 || is_the_step)))
            json_object_set_new_nocheck(metrics, metric->latest.name.data,
                                        metric_number(is_paired ? found[i].paired : found[i].last));
    }
}

/* The record outlives the files, and so knows if the best value was in one that is gone. */
static bool is_beaten_on_record(const struct submission *sub, const struct run *run,
                                const char *metric, bool is_highest, double value)
{
    AUTO_JSON *recorded =
        state_is_live(run->state) ? NULL : run_best_value(sub, run, metric, is_highest);

    return json_is_number(recorded) && is_better(json_number_value(recorded), value, is_highest);
}

json_t *run_metrics_at_best(const struct submission *sub, const struct run *run, const char *metric,
                            bool is_highest)
{
    AUTO_METRIC_SUMMARY latest = run_metrics(sub, run);
    AUTO_RUN_VALUES values = {0};
    json_t *metrics = json_object();
    struct run_value best = {0};
    const char *name;
    json_t *value;

    json_object_foreach (latest.values, name, value)
        json_object_set_new_nocheck(metrics, name, json_null());
    run_values_read(&values, sub, run);
    size_t best_at = find_best(&values, metric, is_highest, &best);
    if (best_at != SIZE_MAX && !is_beaten_on_record(sub, run, metric, is_highest, best.value))
        take_step(&values, best_at, &best, metrics);
    return metrics;
}
