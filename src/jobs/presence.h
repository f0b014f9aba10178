/* Where each of a submission's workers stands, by its records and the scheduler's word. */
#pragma once

#include "jobs/dispatch.h"
#include "store/worker_jobs.h"

enum {
    MOST_FAILED_IN_A_ROW = 3
};

enum presence {
    PRESENT,         /* It takes runs or will, or nobody can say that it won't. */
    LEAVING,         /* It takes no more, but may yet submit its successor. */
    GONE,            /* It has left, or was lost. */
    CANCELLED,       /* By someone other than stint, who does not want it replaced. */
    FAILED_TO_START, /* It could start nothing. */
    REFUSED,         /* Its job was never made. */
    UNUSED           /* A standby whose worker has not been lost. */
};

/* Reads the workers' records, and gives each one that is not known to have ended its `status`. */
int worker_jobs_query(struct worker_jobs *workers, struct scheduler_cache *answers,
                      struct error *err);
enum presence presence_of(const struct worker_job *worker);
/* Why a worker is FAILED_TO_START or REFUSED. */
const char *absence_reason(const struct worker_job *worker);
bool worker_may_have_a_job(const struct worker_job *worker);
/* Its job, as a platform is asked about it. */
struct job_ref worker_job_ref(const struct worker_jobs *workers, const struct worker_job *worker);
/* If too many workers in a row since `round` could start nothing, the last of them. */
const struct worker_job *workers_have_given_up(const struct worker_jobs *workers, long round);
/* Among those that are allowed in `round`. One that was cancelled is not to be replaced. */
bool takes_a_place(const struct worker_job *worker, enum presence presence, long round);
/* For the standby `number`, which has just started, among the `most` that are allowed. */
bool standby_has_a_place(const struct worker_jobs *workers, long number, long most);
