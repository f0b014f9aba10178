/* A supervisor's duties towards the other runs of a pipeline. */
#pragma once

#include "exec/supervise/supervisor.h"
#include "snapshot/run_folder.h"

/* By their records. A scheduler may also let a job start after a failure that it has forgotten. */
bool needs_are_met(struct supervisor *self);
/* The files that list the gathered runs' folders. */
int needs_write_lists(const struct supervisor *self, struct error *err);
/* Clears unchanged code from this run's and its ancestors' folders, once no stage may read it. */
void needs_clear_code(struct supervisor *self, struct run_folders *folders);
