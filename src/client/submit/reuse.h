/* Building on the runs of an earlier submission, as --from and --continue do. */
#pragma once

#include "store/submission.h"

/*
 * For --from: completed runs of `earlier` stand in for the needed ones that match them. If `runs`
 * names some, the plan is narrowed to those. `typed` has the command line's parameters.
 */
int plan_reuse(struct plan *plan, const struct submission *earlier, const struct ranges *runs,
               const json_t *typed, struct error *err);
/* For a rerun of some `runs` of a pipeline: those that do not depend on them stay as they are. */
int plan_reuse_others(struct plan *plan, const struct submission *earlier,
                      const struct ranges *runs, struct error *err);
/* Lets a run of `earlier` stand in for run `index`, and gives the record of that. */
json_t *plan_mark_reused(struct plan *plan, long index, const struct plan *earlier,
                         long earlier_index);
/* Equal for runs of the same task, listed job and parameters. The caller frees it. */
char *run_likeness(const struct plan *plan, long index, const json_t *apart_from);
/* A result is stale once something that it was made from is made anew. */
bool run_follows_only_reused(const struct plan *plan, long index);
/* Brings back the code that was cleared out of the completed runs that `runs` may read. */
int refill_inputs(const struct submission *sub, const struct ranges *runs, struct error *err);

/*
 * For --continue: each run is to start from the files of the one of `runs` that it repeats. `given`
 * has the parameters that the rerun has changed.
 */
int plan_continue(struct plan *plan, const struct submission *earlier, const struct ranges *runs,
                  const json_t *given, struct error *err);
