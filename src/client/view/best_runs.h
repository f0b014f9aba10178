/* Choosing the best of a submission's runs, in the order in which `ls` ranks them. */
#pragma once

#include "store/submission.h"

/*
 * Up to `most` of the `runs`: the first by `order`, as `ls --sort` takes it, or with NULL by the
 * submission's metric. Only a run that has completed with a value counts, so there may be none.
 * Several objectives have no first, so the runs that no other beats come whole, however many.
 */
struct ranges choose_best_runs(const struct submission *sub, const struct ranges *runs,
                               const char *order, long most);
/* Whether `minimize` or `maximize` judges the run. */
bool run_is_ranked(const struct plan *plan, long index);
