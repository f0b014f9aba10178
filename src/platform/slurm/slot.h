/* A worker's job from the inside: its own process on each node. */
#pragma once

#include "jobs/backend.h"

void slurm_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env);
