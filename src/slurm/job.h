/* What Slurm says of a running job, and what can be done to it. See struct scheduler. */
#pragma once

#include "backend/allocation.h"

struct notice slurm_probe(const struct allocation *self, double timeout);
/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct notice slurm_probe_parse(const char *line, long restarts);
enum ended_by slurm_log_cause(const struct allocation *self, long offset);
bool slurm_log_shows_oom(const struct allocation *self);

enum requeue_result slurm_requeue(const struct allocation *self);
void slurm_cancel_job(const char *job_id);
void slurm_exclude_nodes(const struct allocation *self, const char *hosts);
void slurm_repoint(const char *job_id, const char *old, const char *successor);
