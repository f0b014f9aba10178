#pragma once

#include "store/submission.h"

/*
 * For --from: completed runs of `earlier` stand in for those of the same task and parameters. The
 * named task always runs.
 */
int plan_reuse(struct plan *plan, const struct submission *earlier, bool dry_run,
               struct error *err);
