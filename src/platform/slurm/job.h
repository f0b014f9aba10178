/* What Slurm says of the job that we are in, and what can be done to it. */
#pragma once

#include "jobs/backend.h"

extern const struct scheduler slurm_scheduler;

/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct notice slurm_probe_parse(const char *line, long restarts);
