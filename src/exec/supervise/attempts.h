/* One run, from the start of its job to a verdict or to the next job. The same on every backend. */
#pragma once

#include "jobs/allocation.h"

/* The job's exit status, which is 0 only if the run completed; or -1. */
int supervise_run(struct assignment *run, struct journal *journal,
                  const struct allocation *allocation, struct error *err);
