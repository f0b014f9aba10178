/* The folders that `dir` names: that they are fit to be a run's, and that no live run has them. */
#pragma once

#include "jobs/dispatch.h"
#include "store/submission.h"

/* What can be told from the plan and the disk. It changes nothing. */
int named_folders_check(const struct plan *plan, const struct ranges *runs, struct error *err);
/* The same, and then each folder becomes its run's. To be called before the runs are queued. */
int named_folders_claim(const struct submission *sub, const struct ranges *runs,
                        struct scheduler_cache *answers, struct error *err);
