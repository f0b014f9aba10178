#include "exec/supervise/handover.h"

#include "base/text.h"
#include "base/units.h"
#include "exec/supervise/ending.h"
#include "exec/supervise/placement.h"
#include "exec/supervise/reserve.h"
#include "jobs/continuation.h"

struct handover {
    struct supervisor *self;
    struct continuation continuation;
    struct job_call call;
    const char *successor;
};

/* How long the job before this one took from its last attempt's end to rejoin the queue, or 0. */
static double last_wind_down(const struct supervisor *self)
{
    for (size_t i = self->attempts.count; i-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        if (facts.started > self->notice.queued)
            continue;
        bool tells = facts.ended > 0 && !facts.lingers &&
                     text_equal(facts.job.job_id, self->allocation->place.job.job_id);
        return tells ? MAX(self->notice.queued - facts.ended, 1) : 0;
    }
    return 0;
}

static bool pause_for(void *context, double seconds)
{
    struct supervisor *self = ((struct handover *)context)->self;

    supervisor_pause(self, seconds);
    return self->terminated_at > 0;
}

static bool is_cancelled(void *context, bool is_requeued)
{
    struct supervisor *self = ((struct handover *)context)->self;

    return (is_requeued ? supervisor_logged_cause(self) : supervisor_interruption(self)) ==
               ENDED_CANCELLED ||
           supervisor_is_cancelled(self);
}

/* A requeue keeps the job's id and its place in an array, so only a job in reserve goes first. */
static enum dispatch_result submit(void *context, const struct notice *notice, bool is_last_way,
                                   struct error *err)
{
    struct handover *handover = context;
    const struct next_nodes *nodes = &handover->continuation.nodes;

    /* A job that is being preempted may be requeued however it ends. */
    if (!handover->call.platform && (is_last_way || !(notice->over || notice->preempted)))
        handover->successor = reserve_call_up(handover->self);
    if (handover->successor || !is_last_way)
        return handover->successor ? DISPATCH_SENT : DISPATCH_REFUSED;
    /* A job is submitted with all its spares, which might not fit beside the list. */
    enum dispatch_result result =
        successor_submit(handover->self, &handover->call,
                         nodes->fewest < nodes->most ? NULL : nodes->avoided, false, err);
    handover->successor = handover->call.job_id;
    return result;
}

struct attempt_facts hand_over(struct supervisor *self, int *exit_status)
{
    const struct allocation *job = self->allocation;
    struct handover handover = {self, .continuation = {job, placement_next_nodes(self), &handover,
                                                       pause_for, is_cancelled, submit, false}};
    struct next_nodes *nodes = &handover.continuation.nodes;
    AUTO_FREE char *avoided = nodes->avoided;
    AUTO_ERROR err = {0};

    /* A requeue keeps the run under its array's throttle, but only a site can raise a time limit.
     */
    if (self->scheduler->raises_memory && text_equal(self->outgrown ?: "", KEY(mem)))
        size_parse(spec_mem(self->run->settings), &nodes->memory);
    handover.continuation.needs_more = self->outgrown && !nodes->memory;
    if (self->outgrown)
        reserve_give_up(self);
    nodes->wind_down = last_wind_down(self);
    enum continued how = job_continue(&handover.continuation, &err);
    if (how == CONTINUED_IN_FRESH_JOB && self->scheduler->hand_over)
        self->scheduler->hand_over(job, handover.successor, nodes);
    if (how == CONTINUED_IN_FRESH_JOB && is_cancelled(&handover, false)) {
        job_withdraw(&job->place.job, handover.successor);
        how = CONTINUATION_CANCELLED;
    }
    job_call_free(&handover.call);
    *exit_status = how == CONTINUED_BY_REQUEUE ? job_requeue_status(job) : EXIT_CONTINUE;
    if (how != CONTINUATION_REFUSED)
        return how == CONTINUATION_CANCELLED ? ending_cancelled() : (struct attempt_facts){0};
    AUTO_FREE char *reason =
        xformat("could not continue: %s refused %s (%s)", self->scheduler->title,
                self->outgrown ? "a larger job" : "both a requeue and a new job", err.message);
    return ending_correction(VERDICT_FAILED, reason);
}
