#include "jobs/run_jobs.h"

#include <stdint.h>

#include "base/text.h"
#include "jobs/job.h"
#include "jobs/presence.h"

static struct job_status stopped(enum ended_by cause, char *detail)
{
    return (struct job_status){.phase = JOB_STOPPED, .cause = cause, .detail = detail};
}

/* Why no worker is left: by the last one that was submitted. */
static struct job_status explain_absence(const struct worker_jobs *workers)
{
    const struct worker_job *last = NULL;

    for (size_t i = 0; i < workers->count; i++)
        last = presence_of(&workers->items[i]) == UNUSED ? last : &workers->items[i];
    const struct worker_job *failed = last ? workers_have_given_up(workers, last->round) : NULL;

    if (!last)
        return (struct job_status){.phase = JOB_ABSENT};
    if (failed)
        return stopped(ENDED_EXIT, xformat("%d workers in a row could start nothing: %s",
                                           MOST_FAILED_IN_A_ROW, absence_reason(failed)));
    bool took_nothing = presence_of(last) == REFUSED || presence_of(last) == FAILED_TO_START;
    /* That says nothing against runs whose own worker was cut off, and may yet come back. */
    for (size_t i = 0; took_nothing && !last->reason && i < workers->count; i++)
        if (workers->items[i].status.cause == ENDED_NODE_FAILURE)
            return stopped(ENDED_NOT_YET, xstrdup("its last worker was lost"));
    if (took_nothing)
        return stopped(ENDED_EXIT, xformat("no worker could take it: %s", absence_reason(last)));
    for (size_t i = 0; i < workers->count; i++)
        if (presence_of(&workers->items[i]) == CANCELLED && workers->items[i].round >= last->round)
            return stopped(ENDED_CANCELLED, xstrdup("the jobs of its workers were cancelled"));
    if (!last->job.job_id)
        return (struct job_status){.phase = JOB_ABSENT};
    if (last->ended_by == ENDED_TIME_LIMIT || last->status.cause == ENDED_TIME_LIMIT)
        return stopped(ENDED_TIME_LIMIT, xstrdup("the job of its worker ran out of time"));
    return stopped(ENDED_NOT_YET, xstrdup("its last worker was lost"));
}

/* Of a run that no worker has. */
static struct job_status status_of_workers(const struct worker_jobs *workers)
{
    const struct job_status *best = NULL;

    for (const struct worker_job *worker = workers->items;
         worker && worker < workers->items + workers->count; worker++)
        if (presence_of(worker) <= LEAVING && (!best || worker->status.phase > best->phase))
            best = &worker->status;
    if (!best)
        return explain_absence(workers);
    if (best->phase == JOB_RUNNING)
        return (struct job_status){.phase = JOB_WAITING,
                                   .detail = xstrdup("waiting for its turn in a worker")};
    return (struct job_status){.phase = best->phase,
                               .time = best->time,
                               .detail = xstrdup(best->detail ?: "waiting for a worker")};
}

static struct job_status call_workers(struct worker_jobs *workers, struct scheduler_cache *answers)
{
    AUTO_ERROR err = {0};

    if (worker_jobs_query(workers, answers, &err) < 0)
        return (struct job_status){.detail = TAKE(err.message)};
    return status_of_workers(workers);
}

static void workers_query(struct scheduler_cache *answers, const struct job_ref *refs,
                          struct job_status *statuses, size_t count)
{
    AUTO_WORKER_JOBS workers = worker_jobs_of(refs[0].log_folder);
    struct job_status common = call_workers(&workers, answers);

    /* A worker submits its successor before it ends, which may have been since either was read. */
    for (size_t known = SIZE_MAX; common.phase > JOB_RUNNING && known != workers.count;) {
        known = workers.count;
        job_status_free(&common);
        scheduler_cache_forget_jobs(answers);
        common = call_workers(&workers, answers);
    }
    for (size_t i = 0; i < count; i++) {
        size_t number = (size_t)worker_of_lease(refs[i].worker_lease ?: "");
        enum job_phase own =
            number && number <= workers.count ? workers.items[number - 1].status.phase : JOB_ABSENT;
        /* Its worker's record has been deleted, but the attempt names the job too. */
        if (number > workers.count && common.phase) {
            jobs_query(answers, &refs[i], &statuses[i], 1);
            if (statuses[i].phase == JOB_RUNNING || statuses[i].phase == JOB_UNKNOWN)
                continue;
            job_status_free(&statuses[i]);
        }
        /* Its worker may have started since the scheduler was asked. */
        bool is_carried =
            own == JOB_RUNNING || (own == JOB_WAITING && workers.items[number - 1].started == 0);
        statuses[i] =
            is_carried && common.phase ? (struct job_status){.phase = JOB_RUNNING} : common;
        statuses[i].detail = xstrdup(statuses[i].detail);
    }
    job_status_free(&common);
}

int workers_cancel(struct scheduler_cache *answers, const char *records, struct error *err)
{
    AUTO_WORKER_JOBS workers = worker_jobs_of(records);
    size_t live = 0;

    if (worker_jobs_read(&workers, err) < 0)
        return -1;
    AUTO_FREE struct job_ref *jobs = xcalloc(workers.count, sizeof *jobs);
    for (size_t i = 0; i < workers.count; i++)
        if (worker_may_have_a_job(&workers.items[i]))
            jobs[live++] = worker_job_ref(&workers, &workers.items[i]);
    return jobs_cancel(answers, jobs, live, false, err);
}

static size_t count_alike(const struct job_ref *refs, size_t count)
{
    size_t alike = 1;

    while (alike < count && refs[alike].in_pool == refs[0].in_pool)
        alike++;
    return alike;
}

void run_jobs_query(struct scheduler_cache *answers, const struct job_ref *refs,
                    struct job_status *statuses, size_t count)
{
    for (size_t at = 0, alike; at < count; at += alike) {
        alike = count_alike(refs + at, count - at);
        (refs[at].in_pool ? workers_query : jobs_query)(answers, refs + at, statuses + at, alike);
    }
}

/* A single run in a pool needs no call: its worker reads the journal. */
int run_jobs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    bool whole, struct error *err)
{
    int result = 0;

    for (size_t at = 0, alike; at < count; at += alike) {
        alike = count_alike(refs + at, count - at);
        if (refs[at].in_pool ? whole && workers_cancel(answers, refs[at].log_folder, err) < 0
                             : jobs_cancel(answers, refs + at, alike, whole, err) < 0)
            result = -1;
    }
    return result;
}
