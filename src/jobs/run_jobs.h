/*
 * Asking about the jobs of one submission's runs, and ending them. A run in a pool has no job of
 * its own: it waits for as long as any worker does.
 */
#pragma once

#include "jobs/dispatch.h"

/* `refs` are from run_job_ref, with their `log_folder`. */
void run_jobs_query(struct scheduler_cache *answers, const struct job_ref *refs,
                    struct job_status *statuses, size_t count);
/* With `whole`, the arrays and the workers go too. */
int run_jobs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    bool whole, struct error *err);
/* All those of the submission that has these `records`. */
int workers_cancel(struct scheduler_cache *answers, const char *records, struct error *err);
