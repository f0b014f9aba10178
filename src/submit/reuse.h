#pragma once

#include "store/submission.h"

/* For --from: completed runs of `earlier` stand in for the needed ones that match them. */
int plan_reuse(struct plan *plan, const struct submission *earlier, bool dry_run,
               struct error *err);
