/* Narrowing a stage to the parameters that some runs of an earlier submission had. */
#pragma once

#include "core/plan.h"

/*
 * Changes `layers`, which must be the caller's own copy, so that they make a run for each different
 * point of `runs`. Those are of one stage.
 */
int layers_narrow(json_t *layers, const struct plan *old, const struct ranges *runs,
                  struct error *err);
/* The listed jobs that they are of, counted from 0. */
struct ranges jobs_of_runs(const struct plan *plan, const struct ranges *runs);
