/* What Slurm says of the job that we are in, and what can be done to it. */
#pragma once

#include "jobs/dispatch.h"

/* Each is the member of `struct platform` that has its name. */
struct notice slurm_poll(const struct allocation *self, double timeout);
enum ended_by slurm_ended_by(const struct allocation *self, long log_start);
bool slurm_node_is_lost(const char *hosts, bool given_up);
long slurm_memory_kills(const struct allocation *self);

/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct notice slurm_probe_parse(const char *line, long restarts);
