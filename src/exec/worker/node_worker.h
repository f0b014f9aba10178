/*
 * One node of a worker at work. Under one lease it takes runs from the pool into its slots, until
 * nothing is left that it could start.
 */
#pragma once

#include "exec/worker/worker_info.h"

#define NODE_WORKER_ROLE "internal-node-worker"

/* `notice` has the job's start and end. Gives the exit status, or -1. */
int node_worker_run(struct worker_info *info, struct notice notice, struct error *err);
