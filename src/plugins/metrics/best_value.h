/* The best value that a run has reported, from its records where they know it. */
#pragma once

#include "plugins/metrics/run.h"

/*
 * The lowest or highest finite number; else the last number, or NULL. `end` is NULL, or stands in
 * for the record of the last attempt.
 */
json_t *metric_best_value(const struct metric_run *run, const struct attempt_facts *end,
                          const char *metric, bool is_highest);
