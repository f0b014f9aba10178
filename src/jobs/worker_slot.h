/* The part of a worker's job that one run gets, as an allocation of its own. */
#pragma once

#include "jobs/dispatch.h"

/* A setting of stint's own: the hosts of a run that has only some of its job's. */
#define STEP_NODES "step_nodes"

int worker_slot_open(struct allocation *self, struct assignment *run, const struct grant *grant,
                     struct error *err);
