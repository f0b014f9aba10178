/*
 * The backend of runs that are packed. A call to it makes a pool, and submits workers from the
 * backend beneath. A run that waits has no job of its own: it waits for as long as any worker does.
 */
#pragma once

#include "jobs/backend.h"

extern const struct backend workers_backend;

/* Submits the workers that the submission lacks. It fails only if there is then none. */
enum dispatch_result workers_staff(struct scheduler_cache *answers, long id, struct error *err);
