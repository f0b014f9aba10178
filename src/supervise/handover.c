#include "supervise/handover.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/publish.h"
#include "supervise/ending.h"
#include "supervise/needs.h"
#include "supervise/placement.h"
#include "supervise/reserve.h"

enum {
    RETRY_SECONDS = 3,
    TERM_PATIENCE = 15,
    FRESH_JOB_TRIES = 20
};

static struct attempt_facts cancel_job(const struct supervisor *self, const char *job_id)
{
    self->scheduler->cancel(job_id);
    return ending_cancelled();
}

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

/* A requeue undoes a cancel that came just before it, and only the job's log still shows that. */
static struct attempt_facts confirm_requeue(struct supervisor *self, const struct next_nodes *nodes)
{
    const char *job_id = self->allocation->place.job.job_id;

    if (self->terminated_at == 0)
        supervisor_pause(self, TERM_PATIENCE);
    if (supervisor_logged_cause(self) == ENDED_CANCELLED || supervisor_is_cancelled(self))
        return cancel_job(self, job_id);
    /* Only now: the requeue's TERM reaches our children too, and would cut the call short. */
    self->scheduler->steer(job_id, nodes);
    self->scheduler->hasten(self->allocation, last_wind_down(self));
    return (struct attempt_facts){0};
}

static struct attempt_facts confirm_successor(struct supervisor *self, const char *job_id,
                                              const struct next_nodes *nodes)
{
    self->scheduler->steer(job_id, nodes);
    needs_follow_job(self, job_id);
    self->scheduler->pass_on(self->allocation, job_id);
    if (supervisor_interruption(self) == ENDED_CANCELLED || supervisor_is_cancelled(self))
        return cancel_job(self, job_id);
    return (struct attempt_facts){0};
}

/* NULL if no job was made; `err` then says why. */
static char *submit_successor(struct supervisor *self, const char *token, const char *avoided,
                              struct error *err)
{
    enum dispatch_result result = DISPATCH_FULL;
    char *job_id = NULL;

    for (int tries = 0; !job_id && result != DISPATCH_REFUSED && tries < FRESH_JOB_TRIES; tries++) {
        supervisor_pause(self, tries ? RETRY_SECONDS : 0);
        if (result != DISPATCH_UNCLEAR)
            result = self->scheduler->submit_successor(self->allocation, self->run, token, avoided,
                                                       &job_id, err);
        else if (self->scheduler->find_token(token, &job_id))
            result = DISPATCH_FULL;
    }
    return job_id;
}

static struct attempt_facts start_fresh_job(struct supervisor *self, const struct next_nodes *nodes)
{
    AUTO_FREE char *token = unique_token(16);
    struct attempt_facts event = {EVENT_SUCCESSOR, .next_token = token, .handed_over = clock_now()};
    AUTO_ERROR err = {0};

    supervisor_record(self, &event);
    /* A job is submitted with all its spares, which might not fit beside the list. */
    AUTO_FREE char *job_id =
        submit_successor(self, token, nodes->fewest < nodes->most ? NULL : nodes->avoided, &err);
    if (!job_id) {
        AUTO_FREE char *reason =
            xformat("could not continue: %s refused both a requeue and a new job (%s)",
                    self->scheduler->title, err.message);
        return ending_correction(VERDICT_FAILED, reason);
    }
    event.next_job_id = job_id;
    event.handed_over = clock_now();
    supervisor_record(self, &event);
    reserve_dismiss(self);
    return confirm_successor(self, job_id, nodes);
}

struct attempt_facts hand_over(struct supervisor *self)
{
    struct next_nodes nodes = placement_next_nodes(self);
    AUTO_FREE char *avoided = nodes.avoided;

    /* While the controller is away, the job cannot end either. So wait for it, however long. */
    for (;; supervisor_pause(self, RETRY_SECONDS)) {
        if (supervisor_interruption(self) == ENDED_CANCELLED || supervisor_is_cancelled(self))
            return cancel_job(self, self->allocation->place.job.job_id);
        struct notice notice = supervisor_ask(self);
        if (!notice.answered)
            continue;
        if (notice.over && !self->notice.over) {
            supervisor_learn(self, notice);
            if (supervisor_interruption(self) == ENDED_CANCELLED)
                return ending_cancelled();
        }
        /* A job that is being preempted may be requeued however it ends. */
        const char *reserve = notice.over || notice.preempted ? NULL : reserve_call_up(self);
        if (reserve)
            return confirm_successor(self, reserve, &nodes);
        enum requeue_result result =
            notice.requeued ? REQUEUE_DONE : self->scheduler->requeue(self->allocation);
        if (result == REQUEUE_DONE)
            return confirm_requeue(self, &nodes);
        if (result == REQUEUE_UNCLEAR)
            continue;
        /* It is also refused when someone else has just requeued the job. */
        notice = supervisor_ask(self);
        if (notice.answered)
            return notice.requeued ? confirm_requeue(self, &nodes) : start_fresh_job(self, &nodes);
    }
}
