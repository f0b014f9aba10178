/*
 * Fresh jobs that carry a run on. One may wait in reserve from the start, where a site lets it gain
 * priority meanwhile, or be made at the end, where a requeued job would keep a shortened limit.
 */
#pragma once

#include "exec/supervise/supervisor.h"
#include "jobs/job.h"

/* Before the first attempt of this job. */
void reserve_plan(struct supervisor *self);
/* Once an attempt has been claimed. */
void reserve_queue_early(struct supervisor *self);
/* Hands the run to a job in reserve, and gives its id; NULL if there is none that can take it. */
const char *reserve_call_up(struct supervisor *self);
/* Cancels the one that the last attempt names, unless the run has been handed to it. */
void reserve_dismiss(const struct supervisor *self);
/* `avoided` may be NULL. Unless the job is for the reserve, the run is handed to it at once. */
enum dispatch_result successor_submit(struct supervisor *self, struct job_call *call,
                                      const char *avoided, bool is_reserve, struct error *err);
void reserve_give_up(struct supervisor *self);
void reserve_free(struct supervisor *self);
