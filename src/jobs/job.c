#include "jobs/job.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/system.h"
#include "store/records.h"

enum {
    TOKEN_SEARCHES = 3
};

const struct platform *job_platform(const struct job *job)
{
    return platform_named(job->backend) ?: platforms[0];
}

void job_call_free(struct job_call *call)
{
    string_replace(&call->token, NULL);
    string_replace(&call->job_id, NULL);
}

static int record_answer(const struct job *answer, void *context, struct error *err)
{
    struct job_call *call = context;
    struct job job = *answer;

    job.token = call->token;
    string_replace(&call->job_id, xstrdup(job.job_id));
    return call->record(&job, call->context, err);
}

/* DISPATCH_FULL stands for a job that the scheduler says it does not have. */
static enum dispatch_result search(struct job_call *call, struct error *err)
{
    struct job where = {.backend = call->platform->name};
    CLEANUP(job_status_free) struct job_status status = job_look_up(&where, NULL, call->token);

    if (!status.job_id)
        return status.phase == JOB_UNKNOWN ? DISPATCH_UNCLEAR : DISPATCH_FULL;
    return record_answer(&(struct job){.job_id = status.job_id}, call, err) < 0 ? DISPATCH_UNCLEAR
                                                                                : DISPATCH_SENT;
}

enum dispatch_result job_submit(struct job_call *call, struct scheduler_cache *answers,
                                struct error *err)
{
    enum dispatch_result result = call->token ? search(call, err) : DISPATCH_FULL;

    if (result != DISPATCH_FULL)
        return result;
    call->dispatch.token = call->token = call->token ?: unique_token(16);
    struct job job = {.backend = call->platform->name, .token = call->token};
    if (call->record(&job, call->context, err) < 0)
        return DISPATCH_UNCLEAR;
    result = call->platform->submit(answers, &call->dispatch, record_answer, call, err);
    scheduler_cache_forget_jobs(answers);
    if (result == DISPATCH_FULL || result == DISPATCH_REFUSED) {
        job.refusal = dispatch_refusal(result, err);
        call->record(&job, call->context, NULL);
        job_call_free(call);
    }
    if (result != DISPATCH_UNCLEAR)
        return result;
    /* A stalled scheduler makes the job after its client has given up on it. */
    note("the scheduler gave no clear answer; looking for the job in the queue");
    for (int searches = 0; searches < TOKEN_SEARCHES; searches++) {
        clock_sleep(searches);
        if (search(call, err) == DISPATCH_SENT)
            return DISPATCH_SENT;
    }
    return DISPATCH_UNCLEAR;
}

enum dispatch_result job_submit_next(struct job_call *call, const struct assignment *run,
                                     const char *program, const struct job *own, struct error *err)
{
    AUTO_SCHEDULER_CACHE answers = {.store = run->store, .is_on_cluster = true};
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    assignment_words(run, "internal-supervise", &command);
    string_replace(&command.items[0], xstrdup(program));
    call->platform = job_platform(own);
    /* Successors that waited for their whole array would be made to wait for each other. */
    if (!call->platform->lacks_element_dependencies ||
        platform_element_in(call->platform, own->job_id) < 0)
        strvec_add_all(&after, WORDS(own->job_id));
    call->dispatch.command = strvec_words(&command);
    call->dispatch.log_folder = folder;
    call->dispatch.count = 1;
    call->dispatch.after = &after;
    return job_submit(call, &answers, err);
}

const char *job_cluster_for(const struct scheduler_cache *answers, const json_t *settings)
{
    const struct platform *platform = platform_of(settings);

    return platform->cluster_name ? platform->cluster_name(answers) : NULL;
}

bool job_could_start(struct scheduler_cache *answers, const json_t *settings)
{
    const struct platform *platform = platform_of(settings);

    return !platform->could_start || platform->could_start(answers, settings);
}

bool job_is_given_up_for_holds(const struct job_ref *ref)
{
    const struct platform *platform = job_platform(&ref->job);

    return ref->in_pool || (platform->is_cluster && !platform->hold);
}

/* How many jobs from the first on are on its platform. */
static size_t count_alike(const struct job_ref *refs, size_t count)
{
    size_t alike = 1;

    while (alike < count && text_equal(refs[alike].job.backend, refs[0].job.backend))
        alike++;
    return alike;
}

/* The record comes first, so its submitter may be calling the scheduler this moment. */
static bool is_being_submitted(const struct job_ref *ref)
{
    if (ref->job.job_id || clock_now() >= ref->submitted + LATE_RECORD_SECONDS)
        return false;
    enum liveness submitter = ref->submitter ? process_liveness(ref->submitter) : PROCESS_ELSEWHERE;
    return submitter == PROCESS_ALIVE || submitter == PROCESS_ELSEWHERE;
}

void jobs_query(struct scheduler_cache *answers, const struct job_ref *refs,
                struct job_status *statuses, size_t count)
{
    for (size_t at = 0, alike; at < count; at += alike) {
        alike = count_alike(refs + at, count - at);
        if (IS_CLIENT)
            memset(statuses + at, 0, alike * sizeof *statuses);
        else
            job_platform(&refs[at].job)->query(answers, refs + at, statuses + at, alike);
    }
    for (size_t i = 0; i < count; i++) {
        if (statuses[i].phase != JOB_ABSENT || statuses[i].job_id || !is_being_submitted(&refs[i]))
            continue;
        statuses[i].phase = JOB_WAITING;
        string_replace(&statuses[i].detail, xstrdup("its next job is being submitted"));
    }
}

int jobs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                bool whole, struct error *err)
{
    int result = 0;

    for (size_t at = 0, alike; at < count; at += alike) {
        alike = count_alike(refs + at, count - at);
        if (job_platform(&refs[at].job)->cancel(answers, refs + at, alike, whole, err) < 0)
            result = -1;
    }
    return result;
}

struct job_status job_look_up(const struct job *own, const char *job_id, const char *token)
{
    AUTO_SCHEDULER_CACHE answers = {.is_on_cluster = true};
    struct job_ref ref = {{own->backend, .job_id = job_id, .token = token}, .element = -1};
    struct job_status status = {0};

    jobs_query(&answers, &ref, &status, 1);
    return status;
}

enum job_phase job_phase_of(const struct job *own, const char *job_id)
{
    CLEANUP(job_status_free) struct job_status status = job_look_up(own, job_id, NULL);

    return status.phase;
}

void job_withdraw(const struct job *own, const char *job_id)
{
    AUTO_SCHEDULER_CACHE answers = {.is_on_cluster = true};

    if (job_id)
        jobs_cancel(&answers, &(struct job_ref){{own->backend, .job_id = job_id}, .element = -1}, 1,
                    false, NULL);
}
