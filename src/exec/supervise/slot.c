#include "exec/supervise/slot.h"

bool slot_absorbs_signal(struct supervisor *self, int number)
{
    if (!self->allocation->slot || (number != SIGTERM && number != SIGCONT) ||
        supervisor_is_cancelled(self))
        return false;
    struct notice notice = self->job->scheduler->poll(self->job, HURRIED_TIMEOUT);
    bool begins_grace =
        number == SIGTERM && notice.preempted && !notice.over && !self->notice.preempted;
    if (begins_grace || (number == SIGCONT && !notice.preempted && !notice.over))
        supervisor_learn(self, notice);
    return begins_grace;
}

void slot_excuse(struct supervisor *self, struct findings *found)
{
    struct attempt_end *end = &found->end;

    if (!self->allocation->slot || supervisor_is_cancelled(self))
        return;
    bool ran_out = (end->time_limit || end->warned) && self->times.is_the_jobs &&
                   !self->allocation->has_whole_job;
    /* Only `stint cancel` can mean one run. Any other end or warning is meant for the worker. */
    end->displaced = ran_out || end->cancelled || (end->warned && found->outside_signal) ||
                     (found->agent_was_killed && !end->out_of_memory);
    end->cancelled = false;
}
