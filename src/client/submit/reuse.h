/* Building on the runs of an earlier submission, as --from and --continue do. */
#pragma once

#include "store/submission.h"

/* For --from: completed runs of `earlier` stand in for the needed ones that match them. */
int plan_reuse(struct plan *plan, const struct submission *earlier, struct error *err);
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
 * For --continue: each run is to start from the files of run `only` of `earlier`, or if that is 0,
 * of the one that it repeats. `given` has the parameters that the rerun has changed.
 */
int plan_continue(struct plan *plan, const struct submission *earlier, long only,
                  const json_t *given, struct error *err);
