#include "supervise/tenancy.h"

#include "backend/packing.h"
#include "os/clock.h"

static void end_with_job(struct supervisor *self)
{
    const struct notice *job = &self->notice;
    double lead;
    double reserve = packing_reserve(self->run->settings, job->end - job->start, &lead);

    if (job->end <= job->start ||
        self->times.deadline - clock_steady() <= job->end - reserve - clock_now())
        return;
    supervisor_set_deadline(self, job->end - reserve, lead);
    self->times.grace = reserve / 2;
    self->times.is_the_jobs = true;
}

void tenancy_start_clock(struct supervisor *self)
{
    if (!self->allocation->tenancy)
        return;
    self->notice = self->allocation->tenancy->notice;
    end_with_job(self);
}

static struct notice ask(const struct supervisor *self)
{
    const struct allocation *job = self->allocation->tenancy->job;

    return job->scheduler->ask(job, HURRIED_TIMEOUT);
}

/* Time for which the job was suspended counts against no limit. */
static void follow_suspension(struct supervisor *self, struct notice notice)
{
    double pause = notice.end - self->notice.end;

    if (!notice.answered || notice.over || notice.preempted || pause <= 0)
        return;
    self->notice = notice;
    self->times.deadline += pause;
    self->times.warn_at += pause;
}

bool tenancy_absorbs_signal(struct supervisor *self, int number)
{
    if (!self->allocation->tenancy || (number != SIGTERM && number != SIGCONT) ||
        supervisor_is_cancelled(self))
        return false;
    bool was_preempted = self->notice.preempted;
    struct notice notice = ask(self);
    if (number == SIGCONT) {
        follow_suspension(self, notice);
        return false;
    }
    if (!notice.preempted || notice.over || was_preempted)
        return false;
    supervisor_learn(self, notice);
    self->times.is_the_jobs = true;
    return true;
}

void tenancy_excuse(struct supervisor *self, struct findings *found)
{
    struct attempt_end *end = &found->end;

    if (!self->allocation->tenancy || supervisor_is_cancelled(self))
        return;
    bool ran_out = (end->time_limit || end->warned) && self->times.is_the_jobs &&
                   !self->allocation->is_whole_tenancy;
    /* Only `stint cancel` can mean one run. Any other end or warning is meant for the worker. */
    end->displaced = ran_out || end->cancelled || (end->warned && found->outside_signal) ||
                     (found->agent_was_killed && !end->out_of_memory);
    end->cancelled = false;
}
