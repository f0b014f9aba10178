/*
 * What runs beside the attempts in a job that has spare nodes.
 *
 * Such a job outlives the death of any node, and that includes the batch node, which leaves it with
 * nobody to end it. So watchdogs on other nodes requeue it then. And each spare stages the run's
 * data.
 */
#pragma once

#include "jobs/dispatch.h"

#define WATCHDOG_ROLE "internal-watchdog"

/* On the batch node. All of it ends with the calling process. */
void slurm_standby_start(const struct allocation *allocation, const struct assignment *run);
/* `argv` has the job, and the fewest and the most nodes that it may have after a requeue. */
int slurm_watchdog_main(const char *const *argv);
/* From outside a job that has lost its batch node: what its watchdogs would have done by now. */
void slurm_requeue_abandoned(const char *job_id);
/* `first_host` is that of the run's ranks, which decides `per_host`. */
int slurm_spare_main(struct assignment *run, const char *first_host);
