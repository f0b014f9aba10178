#include "worker/roll_call.h"

#include "backend/job.h"
#include "os/clock.h"
#include "os/process.h"

struct job_ref member_job(const struct crew *crew, const struct member *member)
{
    return (struct job_ref){.job = member->job,
                            .element = -1,
                            .started = member->started > 0,
                            .log_folder = crew->records};
}

/* Its hirer has claimed its number, and may be calling the scheduler this moment. */
static bool is_being_hired(const struct member *member)
{
    enum liveness hirer = process_liveness(member->hirer);

    return !member->job.job_id && (hirer == PROCESS_ALIVE || hirer == PROCESS_ELSEWHERE) &&
           clock_now() < member->hired + LATE_RECORD_SECONDS;
}

bool member_may_have_a_job(const struct member *member)
{
    return !member->job.refusal && !member->closed;
}

static bool is_unused_standby(const struct crew *crew, const struct member *member)
{
    if (member->follows < 1 || member->follows >= member->number || member->started > 0)
        return false;
    enum presence followed = presence_of(&crew->members[member->follows - 1]);
    return member->status.phase > JOB_RUNNING || (followed != GONE && followed != BARREN);
}

int roll_call(struct crew *crew, struct scheduler_cache *answers, struct error *err)
{
    size_t count = 0;

    if (crew_read(crew, err) < 0)
        return -1;
    AUTO_FREE struct job_ref *refs = xcalloc(crew->count, sizeof *refs);
    AUTO_FREE struct job_status *statuses = xcalloc(crew->count, sizeof *statuses);
    for (size_t i = 0; i < crew->count; i++)
        if (member_may_have_a_job(&crew->members[i]))
            refs[count++] = member_job(crew, &crew->members[i]);
    jobs_query(answers, refs, statuses, count);
    for (size_t i = 0, asked = 0; i < crew->count; i++) {
        struct member *member = &crew->members[i];
        member->status.phase = JOB_ABSENT;
        if (member_may_have_a_job(member)) {
            member->status = statuses[asked++];
            if (member->status.phase == JOB_ABSENT && is_being_hired(member))
                member->status.phase = JOB_WAITING;
        }
        member->is_unused = is_unused_standby(crew, member);
    }
    return 0;
}

enum presence presence_of(const struct member *member)
{
    const struct job_status *status = &member->status;
    bool has_left = member->left > 0 && !member->requeued;

    if (member->is_unused)
        return UNUSED;
    if (member->job.refusal)
        return REFUSED;
    if (status->phase <= JOB_RUNNING && !has_left)
        return PRESENT;
    if (member->ended_by == ENDED_CANCELLED || (!has_left && status->cause == ENDED_CANCELLED))
        return CANCELLED;
    if (status->phase <= JOB_RUNNING && !member->closed)
        return LEAVING;
    if (member->reason)
        return BARREN;
    if (has_left || member->load.runs || !member->job.job_id || status->cause == ENDED_PREEMPTED)
        return GONE;
    /* A job that is taken out of the queue may leave no trace. */
    return member->started == 0 && status->phase == JOB_ABSENT ? CANCELLED : BARREN;
}

const char *absence_reason(const struct member *member)
{
    return member->job.refusal ?: member->reason ?: member->status.detail ?: "its job ended at once";
}
