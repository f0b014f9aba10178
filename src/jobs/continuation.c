#include "jobs/continuation.h"

enum {
    POLL_TIMEOUT = 10,
    RETRY_SECONDS = 3,
    LOG_PATIENCE = 5,
    TERM_PATIENCE = 15,
    FRESH_JOB_TRIES = 20
};

enum ended_by job_interruption(const struct allocation *job, const struct notice *notice,
                               bool (*pause)(void *context, double seconds), void *context)
{
    /* The controller knows first; the line in the log comes with the TERM. */
    if (notice->over && !job->scheduler->ended_by(job, job->place.log_start) && !pause(context, 0))
        pause(context, LOG_PATIENCE);
    enum ended_by cause = job->scheduler->ended_by(job, job->place.log_start);

    if (notice->preempted && (!cause || cause == ENDED_REQUEUED))
        return ENDED_PREEMPTED;
    if (cause)
        return cause;
    return notice->requeued    ? ENDED_REQUEUED
           : notice->timed_out ? ENDED_TIME_LIMIT
           : notice->over      ? ENDED_CANCELLED
                               : ENDED_NOT_YET;
}

static enum continued withdraw(const struct continuation *self)
{
    job_withdraw(&self->job->place.job, self->job->place.job.job_id);
    return CONTINUATION_CANCELLED;
}

/* A requeue undoes a cancel that came just before it. */
static enum continued confirm_requeue(const struct continuation *self)
{
    const struct platform *scheduler = self->job->scheduler;

    /* Its TERM reaches our children too, and would cut their calls short. */
    if (!scheduler->requeue_status && !self->pause(self->context, 0))
        self->pause(self->context, TERM_PATIENCE);
    if (self->is_cancelled(self->context, true))
        return withdraw(self);
    if (scheduler->hand_over)
        scheduler->hand_over(self->job, self->job->place.job.job_id, &self->nodes);
    return CONTINUED_BY_REQUEUE;
}

bool job_was_given_up(const struct allocation *self)
{
    CLEANUP(job_status_free)
    struct job_status status = job_look_up(&self->place.job, self->place.job.job_id, NULL);

    return status.phase == JOB_STOPPED && status.cause == ENDED_NODE_FAILURE;
}

enum continued job_continue(const struct continuation *self, struct error *err)
{
    const struct platform *scheduler = self->job->scheduler;
    bool may_requeue = scheduler->requeue && !self->needs_more;
    bool submits = true;

    for (int tries = 0, pause = 0;; self->pause(self->context, pause)) {
        struct notice notice = scheduler->poll(self->job, POLL_TIMEOUT);
        pause = RETRY_SECONDS;
        if (self->is_cancelled(self->context, false))
            return withdraw(self);
        if (!notice.answered)
            continue;
        /* Also where ours was refused because someone else had just requeued the job. */
        if (notice.requeued)
            return confirm_requeue(self);
        if (notice.over && job_was_given_up(self->job))
            return error_set(err, "it had given this job's node up"), CONTINUATION_REFUSED;
        if (submits || !may_requeue) {
            enum dispatch_result sent = self->submit(self->context, &notice, !may_requeue, err);
            if (sent == DISPATCH_SENT)
                return CONTINUED_IN_FRESH_JOB;
            bool gives_up = sent == DISPATCH_REFUSED || ++tries >= FRESH_JOB_TRIES;
            if (gives_up && !may_requeue)
                return CONTINUATION_REFUSED;
            submits = !gives_up && (sent == DISPATCH_UNCLEAR || !may_requeue);
            if (submits)
                continue;
        }
        enum requeue_result requeued = scheduler->requeue(self->job);
        if (requeued == REQUEUE_DONE)
            return confirm_requeue(self);
        may_requeue = requeued == REQUEUE_UNCLEAR;
        pause = may_requeue ? RETRY_SECONDS : 0;
    }
}

int job_requeue_status(const struct allocation *job)
{
    return job->scheduler->requeue_status ?: EXIT_CONTINUE;
}
