#include "exec/supervise/chain.h"

#include "base/text.h"
#include "exec/supervise/closing.h"
#include "exec/supervise/ending.h"
#include "jobs/job.h"
#include "os/clock.h"
#include "os/folder.h"
#include "store/chain.h"
#include "store/records.h"
#include "store/run_load.h"

enum {
    ASK_AGAIN = 5
};

/* False once there is no time left for that. */
static bool wait_for_answer(struct supervisor *self)
{
    supervisor_pause(self, self->terminated_at > 0 ? 0 : ASK_AGAIN);
    return self->terminated_at == 0;
}

static int read_again(const struct supervisor *self, struct attempts *attempts, struct error *err)
{
    const struct assignment *run = self->run;

    folder_look_afresh(run->records);
    return attempts_load(attempts, run->store, run->plan, self->journal, run->index, err);
}

/* The job before this one died with its node, or was killed before it could write its end. */
static int close_last_link(struct supervisor *self, const struct attempt_facts *facts,
                           struct error *err)
{
    enum job_phase phase;

    /* Someone may have taken away the dependency by which this job waited for that one. */
    while ((phase = job_phase_of(&facts->job, facts->job.job_id)) == JOB_RUNNING ||
           phase == JOB_UNKNOWN)
        if (!wait_for_answer(self))
            return 0;
    if (read_again(self, &self->attempts, err) < 0)
        return -1;
    AUTO_FACTS now = attempt_facts(attempts_last(&self->attempts));
    struct death death = {.reason = "ended without a record", .link = &facts->resubmission};
    return now.verdict || !text_equal(now.job.job_id, facts->job.job_id)
               ? 0
               : attempt_close(self, death, err);
}

int chain_join(struct supervisor *self, struct error *err)
{
    const char *own_job = self->allocation->place.job.job_id;

    if (!self->run->shape.own_steps || !self->scheduler || !self->attempts.count)
        return 1;
    AUTO_FACTS parent = chain_resubmitter(&self->attempts);
    if (!attempts_last(&self->attempts)->verdict &&
        text_equal(parent.resubmission.job.job_id, own_job) &&
        close_last_link(self, &parent, err) < 0)
        return -1;
    AUTO_FACTS last = attempt_facts(attempts_last(&self->attempts));
    if (last.linked && last.verdict == VERDICT_CONTINUE && last.round == self->run->round &&
        last.next.job_id && !text_equal(last.next.job_id, own_job))
        return 0;
    if (chain_apply_latest(self->run, &self->attempts, err) < 0)
        return -1;
    self->policy = policy_from_settings(self->run->settings);
    return 1;
}

/* Where the script's call was cut short, only its token is known. */
static bool is_waiting(struct supervisor *self, const char *token, char **job_id)
{
    for (;;) {
        CLEANUP(job_status_free)
        struct job_status status = job_look_up(&self->allocation->place.job, *job_id, token);
        *job_id = *job_id ?: TAKE(status.job_id);
        if (status.phase != JOB_UNKNOWN || !wait_for_answer(self))
            return status.phase <= JOB_RUNNING;
    }
}

static bool job_succeeds(const struct supervisor *self, const struct findings *found)
{
    return found->end.exit_code == 0 && self->terminated_at == 0 && !self->notice.over;
}

static void follow(struct supervisor *self, struct findings *found, const struct resubmission *made)
{
    AUTO_FREE char *job_id = xstrdup(made->job.job_id);

    if (!is_waiting(self, made->job.token, &job_id)) {
        if (made->job.refusal || !job_id) {
            AUTO_FREE char *problem = xformat("could not submit itself again: %s",
                                              made->job.refusal ?: "the scheduler made no job");
            findings_add_problem(found, 1, problem);
        }
        /* A cancel that came just now has taken that job away. */
        found->end.cancelled = found->end.cancelled || supervisor_is_cancelled(self);
        return;
    }
    if (job_succeeds(self, found) ? made->needs_failure : made->needs_success) {
        job_withdraw(&self->allocation->place.job, job_id);
        return;
    }
    found->own_successor = TAKE(job_id);
    found->link_token = xstrdup(made->job.token);
    found->end.linked = true;
    /* The scheduler's own cancel takes one job, and leaves one that was queued before it. */
    found->end.cancelled = supervisor_is_cancelled(self);
}

/* One that went past our stand-in runs without us, and then we must add no second. */
static void find_stray(struct supervisor *self, struct findings *found, double since)
{
    bool would_go_on = !verdict_is_final(verdict_after(&self->policy, &found->end));

    while (!self->scheduler->find_resubmission(self->run, found->session, since,
                                               &found->own_successor) &&
           would_go_on)
        supervisor_pause(self, ASK_AGAIN);
    found->end.resubmitted = found->own_successor;
    if (supervisor_is_cancelled(self))
        job_withdraw(&self->allocation->place.job, found->own_successor);
}

void chain_look(struct supervisor *self, struct findings *found, double since)
{
    CLEANUP(attempts_free) struct attempts written = {0};

    if (!self->scheduler || !self->run->shape.own_steps)
        return;
    read_again(self, &written, NULL);
    AUTO_FACTS facts = chain_resubmitter(&written);
    if (facts.resubmission.job.token &&
        text_equal(facts.job.job_id, self->allocation->place.job.job_id))
        follow(self, found, &facts.resubmission);
    if (!found->end.linked && found->session && self->scheduler->find_resubmission)
        find_stray(self, found, since);
}

void chain_conclude(const struct supervisor *self, const struct findings *found,
                    struct attempt_facts *event)
{
    event->unfollowed = found->end.resubmitted ? found->own_successor : NULL;
    if (!found->end.linked)
        return;
    if (event->verdict != VERDICT_CONTINUE) {
        job_withdraw(&self->allocation->place.job, found->own_successor);
        return;
    }
    event->linked = true;
    event->next.token = found->link_token;
    event->next.job_id = found->own_successor;
    event->handed_over = clock_now();
}

static bool end_is_on_disk(const struct supervisor *self)
{
    CLEANUP(attempts_free) struct attempts written = {0};

    attempts_read(self->run->records, attempts_last(&self->attempts)->number, &written, NULL);
    return written.count && written.items[0].verdict;
}

int chain_leave(struct supervisor *self, const struct findings *found, struct attempt_facts *event)
{
    supervisor_record(self, event);
    if (supervisor_is_cancelled(self)) {
        job_withdraw(&self->allocation->place.job, found->own_successor);
        attempt_facts_free(event);
        *event = ending_cancelled();
        return -1;
    }
    /* The next link waits for this job, which must not go round the queue first. */
    if (self->notice.requeued || found->end.requeued)
        job_withdraw(&self->allocation->place.job, self->allocation->place.job.job_id);
    /* With no record, a job that exited 0 would pass for a completed run. */
    return end_is_on_disk(self) ? found->end.exit_code : EXIT_CONTINUE;
}
