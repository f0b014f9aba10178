/*
 * A worker whose runs are its own, with nobody to compete for them. On this machine it has many
 * slots. A cluster's job is one slot for one run.
 */
#pragma once

#include "exec/worker/order.h"

/* Returns when its runs have ended or gone on elsewhere: the job's exit status, or -1. */
int assigned_worker_run(struct order *order, struct error *err);
/* Carries the one run in this process, with its program on our own terminal. */
int worker_run_on_terminal(const struct order *order);
