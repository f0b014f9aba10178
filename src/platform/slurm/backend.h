/* Slurm. backend.c is the view from a login node, and job.c that from inside a job. */
#pragma once

#include "jobs/backend.h"

extern const struct backend slurm_backend;
