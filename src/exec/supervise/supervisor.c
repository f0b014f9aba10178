#include "exec/supervise/supervisor.h"

#include <math.h>

#include "jobs/continuation.h"
#include "jobs/lease.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "store/journal_file.h"
#include "store/records.h"

enum {
    PLAIN_GRACE = 5,
    RECORD_PATIENCE = 60,
    LONGEST_SAVE = 15 * 60
};

static void set_deadline(struct supervisor *self, double unix_time, double lead)
{
    self->times.unix_deadline = (long)unix_time;
    self->times.deadline = clock_steady() + (unix_time - clock_now());
    self->times.warn_at = lead > 0 ? self->times.deadline - lead : INFINITY;
}

/* By the run's own limit or its job's, whichever comes first. */
static void set_times(struct supervisor *self, double job_start, double job_end)
{
    const json_t *settings = self->run->settings;
    double limit = self->limit_ends > 0 ? self->policy.time_limit : INFINITY;
    double lead = settings_warning_lead(settings, MIN(limit, job_end - job_start));
    /* A batch script that is not to be continued has all of its time, as it would without us. */
    bool reserves = !self->run->shape.own_steps || self->policy.resumable;
    double reserve = reserves ? allocation_reserve(job_end - job_start, lead) : 0;

    if (job_end > job_start && (self->limit_ends == 0 || job_end - reserve < self->limit_ends)) {
        self->times =
            (struct timetable){.is_enforced = reserves, .is_the_jobs = true, .grace = reserve / 2};
        set_deadline(self, job_end - reserve, lead);
        return;
    }
    self->times = (struct timetable){INFINITY, INFINITY, .is_enforced = true, .grace = PLAIN_GRACE};
    if (self->limit_ends > 0)
        set_deadline(self, self->limit_ends, settings_warning_lead(settings, limit));
}

struct notice supervisor_ask(const struct supervisor *self)
{
    return self->job->scheduler->poll(self->job,
                                      self->terminated_at > 0 ? HURRIED_TIMEOUT : ASK_TIMEOUT);
}

void supervisor_start_clock(struct supervisor *self)
{
    const struct slot *slot = self->allocation->slot;
    double now = clock_now();
    double limit = self->policy.time_limit;
    double least = (double)spec_time_min(self->run->settings);

    self->limit_ends = limit > 0 && !self->scheduler ? now + limit : 0;
    /* The end of its own job is a guess, which stands only while the scheduler does not answer. */
    set_times(self, now, !self->scheduler ? now : now + (least > 0 ? least : limit));
    if (self->job)
        supervisor_learn(self, slot ? slot->notice : supervisor_ask(self));
}

void supervisor_learn(struct supervisor *self, struct notice notice)
{
    bool newly_preempted = notice.preempted && !self->notice.preempted;

    self->asked_at = clock_steady();
    if (!notice.answered)
        return;
    notice.preempted = notice.preempted || self->notice.preempted;
    /* The job's end has moved by the time for which it was suspended, and so does the run's. */
    if (self->limit_ends > 0 && self->notice.answered && !notice.over)
        self->limit_ends += MAX(notice.end - self->notice.end, 0);
    self->notice = notice;
    if (notice.over || (notice.preempted && !newly_preempted))
        return;
    if (!notice.preempted) {
        set_times(self, notice.start, notice.end);
        return;
    }
    /* The job now ends with its grace time, and all of that is for saving. */
    double reserve = allocation_reserve(notice.end - clock_now(), 0);
    self->times =
        (struct timetable){.is_enforced = true, .is_the_jobs = true, .grace = reserve / 2};
    set_deadline(self, notice.end - reserve, INFINITY);
}

bool supervisor_has_spares(const struct supervisor *self)
{
    return self->scheduler && self->run->shape.spare_nodes;
}

bool supervisor_note_signal(struct supervisor *self, int number)
{
    bool ends_us = number == SIGTERM || number == SIGINT || number == SIGHUP;

    self->was_continued = self->was_continued || number == SIGCONT;
    if (ends_us && self->terminated_at == 0)
        self->terminated_at = clock_steady();
    return ends_us;
}

void supervisor_pause(struct supervisor *self, double seconds)
{
    double until = clock_steady() + seconds;
    int number;

    do
        number = signals_wait(self->signals, until - clock_steady());
    while (!supervisor_note_signal(self, number) && (number || clock_steady() < until));
}

bool supervisor_is_cancelled(struct supervisor *self)
{
    const struct assignment *run = self->run;

    journal_refresh(run->store, run->plan->id, self->journal);
    return journal_cancels(self->journal, run->round, run->index);
}

/* Whoever sent the TERM keeps the real limit, and does not say what it is. */
double supervisor_time_to_save(struct supervisor *self)
{
    double lead = (double)(spec_warn(self->run->settings) ?: LONGEST_SAVE);

    return self->job || supervisor_is_cancelled(self)
               ? 0
               : MAX(self->terminated_at + lead - clock_steady(), 0);
}

bool supervisor_is_replaced(const struct supervisor *self)
{
    return attempt_exists(self->run->records, attempts_last(&self->attempts)->number + 1);
}

enum ended_by supervisor_logged_cause(const struct supervisor *self)
{
    return self->job->scheduler->ended_by(self->job, self->job->place.log_start);
}

static bool pause_for(void *context, double seconds)
{
    struct supervisor *self = context;

    supervisor_pause(self, seconds);
    return self->terminated_at > 0;
}

static enum ended_by interruption_of_job(struct supervisor *self)
{
    if (supervisor_logged_cause(self) == ENDED_NOT_YET)
        supervisor_learn(self, supervisor_ask(self));
    enum ended_by cause = job_interruption(self->job, &self->notice, pause_for, self);
    return cause || self->terminated_at == 0 ? cause : ENDED_CANCELLED;
}

enum ended_by supervisor_interruption(struct supervisor *self)
{
    supervisor_pause(self, 0);
    if (self->scheduler)
        return interruption_of_job(self);
    /*
     * Thousands of runs may end in one worker, so there the scheduler is asked only after a signal.
     * We get one before a program does (core/platform.h).
     */
    bool is_signalled = self->was_continued || self->terminated_at > 0 || self->notice.preempted;
    if (!self->job || !is_signalled || supervisor_is_cancelled(self))
        return self->terminated_at > 0 ? ENDED_CANCELLED : ENDED_NOT_YET;
    /* The limit and the requeue of a worker are not the run's. */
    enum ended_by cause = interruption_of_job(self);
    return cause == ENDED_TIME_LIMIT || cause == ENDED_REQUEUED ? ENDED_CANCELLED : cause;
}

enum durability supervisor_durability(const struct supervisor *self)
{
    const struct assignment *run = self->run;

    return self->allocation->resident && clock_steady() < self->began + BRIEF_SECONDS &&
                   plan_stage_of(run->plan, run->index) ==
                       &run->plan->stages[run->plan->stage_count - 1] &&
                   !spec_notify(run->settings)
               ? DISPOSABLE
               : DURABLE;
}

void supervisor_record(struct supervisor *self, const struct attempt_facts *event)
{
    AUTO_ERROR err = {0};

    for (int tries = 0; attempt_record(self->run->records, attempts_last(&self->attempts), event,
                                       supervisor_durability(self), &err) < 0;
         tries++) {
        /* Its job's exit status is then all that tells, so the time limit must not come first. */
        bool must_exit = self->scheduler && event->verdict == VERDICT_COMPLETED &&
                         clock_steady() >= self->times.deadline;
        if (tries == RECORD_PATIENCE || self->terminated_at > 0 || !event->verdict || must_exit) {
            note("run %s: %s", self->run->id, err.message);
            return;
        }
        supervisor_pause(self, 1);
    }
    /* A node that has been cut off learns from this that the attempt is over. */
    if (event->event == EVENT_END && event->lingers)
        lease_revoke(self->run->records, self->run->lease);
    else if (event->event == EVENT_END)
        lease_release(self->run->records, self->run->lease);
}
