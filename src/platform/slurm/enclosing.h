/*
 * The backend of `-P allocation`: the Slurm job that this shell is in. Its one worker is a detached
 * process here, which reaches the job's nodes as any worker does.
 */
#pragma once

#include "jobs/backend.h"

extern const struct backend allocation_backend;
