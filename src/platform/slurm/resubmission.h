/* Noticing that an existing script has submitted its own successor, so that we add no second. */
#pragma once

#include "store/assignment.h"

bool slurm_find_resubmission(const struct assignment *run, long session, double since,
                             char **job_id);
