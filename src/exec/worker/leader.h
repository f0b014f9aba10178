/*
 * The first process of a worker's job. It starts a node worker on each node and carries no run
 * itself. Meanwhile it looks out for workers that are lost, and at the end it submits its own
 * successor.
 */
#pragma once

#include "exec/worker/worker_info.h"

/* The job's exit status, or -1. */
int leader_run(struct worker_info *info, struct error *err);
