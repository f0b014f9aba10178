#include "supervise/handover.h"

#include "os/clock.h"
#include "os/publish.h"
#include "supervise/ending.h"
#include "supervise/needs.h"

enum {
    RETRY_SECONDS = 3,
    TERM_PATIENCE = 15,
    FRESH_JOB_TRIES = 20
};

/* The user's own list and the nodes that have failed this run; NULL if none has, or too many. */
static char *nodes_to_avoid(const struct supervisor *self)
{
    AUTO_JSON *settings = json_copy(self->run->settings);
    AUTO_STRVEC hosts = {0};

    for (size_t i = 0; i < self->attempts.count; i++) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        strvec_add_all(&hosts, strvec_words(&facts.bad_hosts));
    }
    if (!hosts.count)
        return NULL;
    if (json_get_text(settings, "exclude"))
        strvec_add(&hosts, json_get_text(settings, "exclude"));
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    json_set_text(settings, "exclude", list);
    return self->scheduler->could_start(settings) ? TAKE(list) : NULL;
}

static struct attempt_facts cancel_job(const struct supervisor *self, const char *job_id)
{
    self->scheduler->cancel(job_id);
    return ending_cancelled();
}

/* A requeue undoes a cancel that came just before it, and only the job's log still shows that. */
static struct attempt_facts confirm_requeue(struct supervisor *self, const char *avoided)
{
    if (avoided)
        self->scheduler->avoid_nodes(self->allocation, avoided);
    if (self->terminated_at == 0)
        supervisor_pause(self, TERM_PATIENCE);
    if (supervisor_logged_cause(self) == ENDED_CANCELLED || supervisor_is_cancelled(self))
        return cancel_job(self, self->allocation->place.job.job_id);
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

static struct attempt_facts start_fresh_job(struct supervisor *self, const char *avoided)
{
    AUTO_FREE char *token = unique_token(16);
    struct attempt_facts event = {EVENT_SUCCESSOR, .next_token = token, .handed_over = clock_now()};
    AUTO_ERROR err = {0};

    supervisor_record(self, &event);
    AUTO_FREE char *job_id = submit_successor(self, token, avoided, &err);
    if (!job_id) {
        AUTO_FREE char *reason =
            xformat("could not continue: %s refused both a requeue and a new job (%s)",
                    self->scheduler->title, err.message);
        return ending_correction(VERDICT_FAILED, reason);
    }
    event.next_job_id = job_id;
    event.handed_over = clock_now();
    supervisor_record(self, &event);
    needs_follow_job(self, job_id);
    if (supervisor_interruption(self) == ENDED_CANCELLED || supervisor_is_cancelled(self))
        return cancel_job(self, job_id);
    return (struct attempt_facts){0};
}

struct attempt_facts hand_over(struct supervisor *self)
{
    AUTO_FREE char *avoided = nodes_to_avoid(self);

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
        enum requeue_result result =
            notice.requeued ? REQUEUE_DONE : self->scheduler->requeue(self->allocation);
        if (result == REQUEUE_DONE)
            return confirm_requeue(self, avoided);
        if (result == REQUEUE_UNCLEAR)
            continue;
        /* It is also refused when someone else has just requeued the job. */
        notice = supervisor_ask(self);
        if (notice.answered)
            return notice.requeued ? confirm_requeue(self, avoided)
                                   : start_fresh_job(self, avoided);
    }
}
