/* Under --continue, a run starts from a copy of what an earlier run's program has made. */
#pragma once

#include "snapshot/run_folder.h"

/* run_folder_prepare, and then that copy, unless an earlier attempt has made it. */
int run_folder_prepare_inherited(struct run_folders *folders, const struct assignment *run,
                                 struct error *err);
