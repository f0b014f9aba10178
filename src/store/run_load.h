/*
 * What one run has done: as the history has it, and then its records. Jobs decide by this and never
 * by the records alone, so that a purge of `runs_dir` makes nothing run again.
 */
#pragma once

#include "store/submission.h"

/* The run gets a certainty and a state only if those in the history still stand. */
int run_load(struct run *run, const struct store *store, const struct plan *plan,
             const struct journal *journal, long index, struct error *err);
/* Just its attempts, which replace those in `attempts`. */
int attempts_load(struct attempts *attempts, const struct store *store, const struct plan *plan,
                  const struct journal *journal, long index, struct error *err);
