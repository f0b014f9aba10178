/* A Slurm job as an allocation: its nodes, and its steps on them. */
#pragma once

#include "jobs/dispatch.h"

long slurm_own_element(void);
/* What a job runs on each node: its agent, on our standard streams, under the lease's guard. */
/* `journal` is NULL in the batch step, which gets no signal that is meant for tasks. */
int slurm_guard_agent(struct assignment *run, const struct journal *journal);
int slurm_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
                const struct grant *grant, struct error *err);
void slurm_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env);
/* "123", or "123_4", since the plain id of one element of an array can mean all of them. */
char *slurm_own_job_id(void);
