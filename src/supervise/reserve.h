/*
 * A job that waits behind the run's own, to carry the run on where that is better than a requeue:
 * it has gained priority meanwhile, or the run's own job has had its limit cut for good.
 *
 * It may begin an attempt only once the record names it as the successor; see model/admission.h. So
 * one that is left behind does no harm.
 */
#pragma once

#include "supervise/supervisor.h"

/* Before a job's first attempt: decides on one, and takes over that of the job's last start. */
void reserve_plan(struct supervisor *self);
/* After an attempt has been claimed: queues it, if waiting pays and there is none yet. */
void reserve_queue_early(struct supervisor *self);
/* Makes it the successor, and gives its id. NULL if there is none that could carry the run on. */
const char *reserve_call_up(struct supervisor *self);
/* When the run has ended. */
void reserve_dismiss(const struct supervisor *self);
void reserve_free(struct supervisor *self);
