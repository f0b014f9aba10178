/*
 * Getting a job's work its next allocation, by a requeue or a fresh job, whichever the platform and
 * the site allow: exactly one, and none after a cancel.
 */
#pragma once

#include "jobs/job.h"

enum continued {
    CONTINUED_BY_REQUEUE,
    CONTINUED_IN_FRESH_JOB,
    CONTINUATION_CANCELLED,
    CONTINUATION_REFUSED, /* Both ways. */
};

struct continuation {
    const struct allocation *job;
    struct next_nodes nodes;
    void *context;
    /* Sleeps, unless TERM comes first. Says whether that has come by now. */
    bool (*pause)(void *context, double seconds);
    /* After a requeue the scheduler no longer shows a cancel, so only the job's log may be asked.
     */
    bool (*is_cancelled)(void *context, bool is_requeued);
    /*
     * Submits the fresh job. It is asked first, and unless `is_last_way` it may leave the work to a
     * requeue by any refusal.
     */
    enum dispatch_result (*submit)(void *context, const struct notice *notice, bool is_last_way,
                                   struct error *err);
    bool needs_more; /* Than this job has, so a requeue would not do. */
};

/*
 * Why the scheduler is ending the job, by the job's log and a fresh notice; ENDED_NOT_YET if it is
 * not. `pause` is as above.
 */
enum ended_by job_interruption(const struct allocation *job, const struct notice *notice,
                               bool (*pause)(void *context, double seconds), void *context);
/* While the scheduler is away the job cannot end either, so this waits for it, however long. */
enum continued job_continue(const struct continuation *self, struct error *err);
/* What a job that has been requeued must exit with. */
int job_requeue_status(const struct allocation *job);
/* While its node was cut off. Its work may since have been shown as failed. */
bool job_was_given_up(const struct allocation *self);
