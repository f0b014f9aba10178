/* What Slurm says of a running job, and what can be done to it. See struct scheduler. */
#pragma once

#include "backend/allocation.h"

extern const struct scheduler slurm_scheduler;

/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct notice slurm_probe_parse(const char *line, long restarts);
