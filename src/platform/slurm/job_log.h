/* What Slurm has written in a job's own log. */
#pragma once

#include "core/verdict.h"

/* Why it stopped the job, if it has. */
enum ended_by slurm_log_cause(const char *text);
/* The lines that tell of a kill for memory, by the kernel or by Slurm. */
long slurm_log_memory_kills(const char *text);
