/* A run's metrics, to be shown. One that was reused has those of the run that did the work. */
#pragma once

#include "plugins/metrics/curves.h"
#include "plugins/metrics/metrics.h"
#include "store/submission.h"

struct metric_summary run_metrics(const struct submission *sub, const struct run *run);
json_t *run_curves(const struct submission *sub, const struct run *run,
                   const struct curve_request *request);
/* The lowest or highest finite number that the run has reported; else its last number, or NULL. */
json_t *run_best_value(const struct submission *sub, const struct run *run, const char *metric,
                       bool is_highest);
/* Says on standard error what could not be read of a described run's metrics. */
void note_unread_metrics(const json_t *run);
