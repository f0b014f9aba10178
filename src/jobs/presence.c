#include "jobs/presence.h"

#include "jobs/job.h"

struct job_ref worker_job_ref(const struct worker_jobs *workers, const struct worker_job *worker)
{
    return (struct job_ref){.job = worker->job,
                            .element = -1,
                            .started = worker->started > 0,
                            .log_folder = workers->records,
                            .submitted = worker->submitted,
                            .submitter = worker->submitter};
}

bool worker_may_have_a_job(const struct worker_job *worker)
{
    return !worker->job.refusal && !worker->closed;
}

static bool is_unused_standby(const struct worker_jobs *workers, const struct worker_job *worker)
{
    if (worker->follows < 1 || worker->follows >= worker->number || worker->started > 0)
        return false;
    enum presence followed = presence_of(&workers->items[worker->follows - 1]);
    return worker->status.phase > JOB_RUNNING || (followed != GONE && followed != FAILED_TO_START);
}

int worker_jobs_query(struct worker_jobs *workers, struct scheduler_cache *answers,
                      struct error *err)
{
    size_t count = 0;

    if (worker_jobs_read(workers, err) < 0)
        return -1;
    AUTO_FREE struct job_ref *refs = xcalloc(workers->count, sizeof *refs);
    AUTO_FREE struct job_status *statuses = xcalloc(workers->count, sizeof *statuses);
    for (size_t i = 0; i < workers->count; i++)
        if (worker_may_have_a_job(&workers->items[i]))
            refs[count++] = worker_job_ref(workers, &workers->items[i]);
    jobs_query(answers, refs, statuses, count);
    for (size_t i = 0, asked = 0; i < workers->count; i++) {
        struct worker_job *worker = &workers->items[i];
        worker->status = worker_may_have_a_job(worker) ? statuses[asked++]
                                                       : (struct job_status){.phase = JOB_ABSENT};
        worker->is_unused = is_unused_standby(workers, worker);
    }
    return 0;
}

enum presence presence_of(const struct worker_job *worker)
{
    const struct job_status *status = &worker->status;
    bool has_left = worker->left > 0 && !worker->requeued;

    if (worker->is_unused)
        return UNUSED;
    if (worker->job.refusal)
        return REFUSED;
    if (status->phase <= JOB_RUNNING && !has_left)
        return PRESENT;
    if (worker->ended_by == ENDED_CANCELLED || (!has_left && status->cause == ENDED_CANCELLED))
        return CANCELLED;
    if (status->phase <= JOB_RUNNING && !worker->closed)
        return LEAVING;
    if (worker->reason)
        return FAILED_TO_START;
    if (has_left || worker->load.runs || !worker->job.job_id || status->cause == ENDED_PREEMPTED)
        return GONE;
    /* A job that is taken out of the queue may leave no trace. */
    return worker->started == 0 && status->phase == JOB_ABSENT ? CANCELLED : FAILED_TO_START;
}

const char *absence_reason(const struct worker_job *worker)
{
    return worker->job.refusal ?: worker->reason ?: worker->status.detail ?: "its job ended at once";
}

const struct worker_job *workers_have_given_up(const struct worker_jobs *workers, long round)
{
    const struct worker_job *last = NULL;
    long count = 0;

    for (size_t i = workers->count; i-- > 0 && workers->items[i].round >= round;) {
        const struct worker_job *worker = &workers->items[i];
        if (worker->load.runs > worker->earlier_runs)
            break;
        if (presence_of(worker) != FAILED_TO_START &&
            !(presence_of(worker) == LEAVING && worker->reason))
            continue;
        last = last ?: worker;
        count += 1 + worker->failed_starts;
    }
    return count >= MOST_FAILED_IN_A_ROW ? last : NULL;
}

bool takes_a_place(const struct worker_job *worker, enum presence presence, long round)
{
    return presence == PRESENT || (presence == CANCELLED && worker->round >= round);
}

bool standby_has_a_place(const struct worker_jobs *workers, long number, long most)
{
    const struct worker_job *own = &workers->items[number - 1];

    for (const struct worker_job *other = workers->items; other < workers->items + workers->count;
         other++)
        /* Of standbys that start together, the first has the place. */
        if (other < own || (other > own && !(other->follows && other->started == 0)))
            most -= takes_a_place(other, presence_of(other), own->round);
    return most > 0 && !own->is_unused && !workers_have_given_up(workers, own->round);
}
