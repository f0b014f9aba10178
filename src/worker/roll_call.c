#include "worker/roll_call.h"

#include "os/clock.h"
#include "os/process.h"

struct job_ref member_job(const struct crew *crew, const struct member *member)
{
    return (struct job_ref){.job = member->job,
                            .token = member->token,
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

static bool may_have_a_job(const struct member *member)
{
    return !member->refusal && !member->closed;
}

int roll_call(struct crew *crew, struct scheduler_cache *answers, struct error *err)
{
    if (crew_read(crew, err) < 0)
        return -1;
    AUTO_FREE struct job_ref *refs = xcalloc(crew->count, sizeof *refs);
    AUTO_FREE struct job_status *statuses = xcalloc(crew->count, sizeof *statuses);
    for (const struct backend *const *backend = backends; *backend; backend++) {
        size_t count = 0;
        AUTO_FREE struct member **asked = xcalloc(crew->count, sizeof(struct member *));
        for (size_t i = 0; i < crew->count; i++) {
            struct member *member = &crew->members[i];
            if (!may_have_a_job(member) || backend_named(member->job.backend) != *backend)
                continue;
            refs[count] = member_job(crew, member);
            asked[count++] = member;
        }
        if (count)
            (*backend)->ask(answers, refs, statuses, count);
        for (size_t i = 0; i < count; i++) {
            asked[i]->status = statuses[i];
            if (statuses[i].phase == JOB_ABSENT && is_being_hired(asked[i]))
                asked[i]->status.phase = JOB_WAITING;
        }
    }
    for (size_t i = 0; i < crew->count; i++)
        if (!may_have_a_job(&crew->members[i]))
            crew->members[i].status.phase = JOB_ABSENT;
    return 0;
}

enum presence presence_of(const struct member *member)
{
    const struct job_status *status = &member->status;
    bool has_left = member->left > 0 && !member->requeued;

    if (member->refusal)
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
    return member->refusal ?: member->reason ?: member->status.detail ?: "its job ended at once";
}
