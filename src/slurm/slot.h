/* A worker's job from the inside: its own process on each node, and the slots of its runs. */
#pragma once

#include "backend/backend.h"

void slurm_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env);
int slurm_open_slot(struct allocation *self, struct assignment *run, const struct grant *grant,
                    struct error *err);
