/* A run's metrics, to be shown. One that was reused has those of the run that did the work. */
#pragma once

#include "plugins/metrics/curves.h"
#include "plugins/metrics/metrics.h"
#include "store/submission.h"

/* For the rest of this command: patterns by name, for which the logs are read again. */
void run_metrics_use_patterns(json_t *patterns);
/* Then the records do not have all of a run's metrics. */
bool run_metrics_are_read_again(void);

struct metric_run run_metric_origin(const struct submission *sub, const struct run *run);
/* What the program resolved: texts by dotted name, with secrets masked. Never NULL. */
json_t *run_config(const struct submission *sub, const struct run *run);
struct metric_summary run_metrics(const struct submission *sub, const struct run *run);
json_t *run_curves(const struct submission *sub, const struct run *run,
                   const struct curve_request *request);
/* The lowest or highest finite number that the run has reported; else its last number, or NULL. */
json_t *run_best_value(const struct submission *sub, const struct run *run, const char *metric,
                       bool is_highest);
/* Says on standard error what could not be read of a described run's metrics. */
void note_unread_metrics(const json_t *run);
