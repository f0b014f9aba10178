/* The values by which a search judges a run, from its records. */
#pragma once

#include "core/search.h"
#include "plugins/metrics/run.h"

/*
 * One for each objective, or NaN. `end` is the end of the run's last attempt, which need not be on
 * record yet. Without `run`, every value is the last.
 */
void score_values(const struct search *search, const struct metric_run *run,
                  const struct attempt_facts *end, double *values);
/* Whole if it has completed, and partial if it was stopped or has timed out. */
struct standing score_standing(const struct search *search, const struct metric_run *run,
                               long index);
