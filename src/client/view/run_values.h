/* Every number that a run has reported, in the order in which they are read, outside memory. */
#pragma once

#include "client/view/run_metrics.h"

struct run_value {
    uint32_t metric; /* Its position in the reader. */
    int32_t attempt;
    int axis; /* Or NO_AXIS, and then the step is a count. */
    double step;
    double time; /* 0 if its format has none. */
    double value;
};

/* They are put away first, since a name is only sure once all has been read. */
struct run_values {
    struct metric_reader reader;
    struct spool *spool;
    struct spool_window window;
    size_t count;
};

#define AUTO_RUN_VALUES CLEANUP(run_values_free) struct run_values

void run_values_read(struct run_values *values, const struct submission *sub,
                     const struct run *run);
/* False after the last. */
bool run_values_get(struct run_values *values, size_t position, struct run_value *value);
const char *run_values_name(const struct run_values *values, const struct run_value *value);
void run_values_free(struct run_values *values);

/*
 * Each of the run's metrics at the step and attempt where `metric` first had its best finite value.
 * One that was not reported there is null, since a neighbouring step is another model.
 */
json_t *run_metrics_at_best(const struct submission *sub, const struct run *run, const char *metric,
                            bool is_highest);
