/* What judges a run of a search, where that is not simply a metric's last value. */
#pragma once

#include "store/submission.h"

/* Before an objective's name, for the mean of the run's point. */
#define MEAN_PREFIX "mean:"

/*
 * Adds to `metrics` its best values, such as "min:loss", and under `mean_over` its point's means,
 * once all the runs of that have completed. `known` is an object that keeps those between calls.
 */
void run_add_scores(json_t *metrics, const struct submission *sub, const struct run *run,
                    json_t *known);
