/* Slurm as seen from inside a batch job. */
#pragma once

#include "backend/backend.h"

long slurm_own_element(void);
int slurm_open_allocation(struct allocation *self, struct assignment *run,
                          const struct journal *journal, const struct grant *grant,
                          struct error *err);
/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct notice slurm_probe_parse(const char *line, long restarts);
