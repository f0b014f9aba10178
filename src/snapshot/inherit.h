/* Under --continue, a run starts from a copy of what an earlier run's program has made. */
#pragma once

#include "snapshot/run_folder.h"

/* run_folder_prepare, and then that copy, unless an earlier attempt has made it. */
int run_folder_prepare_inherited(struct run_folders *folders, const struct assignment *run,
                                 struct error *err);
/* Refuses a file that both a run to be continued and the plan's new `code` have changed. */
int inherit_check(const struct store *store, const struct plan *plan, const struct manifest *code,
                  struct error *err);
