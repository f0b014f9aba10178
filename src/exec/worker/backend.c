#include "exec/worker/backend.h"

#include <limits.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "config/table.h"
#include "exec/worker/reconcile.h"
#include "jobs/job.h"
#include "jobs/packing.h"
#include "store/journal_file.h"

/* What of a run's settings a job is asked for with. */
static json_t *resources_of(const json_t *settings)
{
    json_t *request = json_object();

    for (const struct setting *setting = setting_table; setting->name; setting++) {
        json_t *value = json_object_get(settings, setting->name);
        if (value && (setting->traits & OF_REQUEST || setting->type == VALUE_OPTIONS ||
                      words_find(WORDS(KEY(backend), KEY(nodes), KEY(nproc_per_node), KEY(workers),
                                       KEY(slots), KEY(max_parallel)),
                                 setting->name) >= 0))
            json_object_set(request, setting->name, value);
    }
    json_object_del(request, KEY(time));
    return request;
}

static json_t *request_on(const json_t *settings, long nodes, long seconds)
{
    json_t *request = resources_of(settings);
    struct packing packing = packing_of(settings);
    AUTO_FREE char *time = xformat("%lds", seconds);

    if (platform_of(settings)->is_enclosing)
        return request;
    packing_scale(request, packing.slots, nodes);
    json_set_long(request, KEY(slots), packing.slots);
    json_set_text(request, KEY(time), spec_worker_time_text(settings) ?: seconds ? time : NULL);
    return request;
}

/* On the fewest nodes that can hold its slots. */
static json_t *worker_request(struct scheduler_cache *answers, const json_t *settings, long runs)
{
    enum {
        MOST_NODES_TRIED = 64
    };
    const struct backend *beneath = backend_beneath(settings);
    long slots = packing_of(settings).slots;
    long share = packing_share_of_time(settings, runs);
    long longest = share && beneath->longest_time ? beneath->longest_time(answers, settings) : 0;
    long seconds = share && longest ? MIN(share, longest) : share;
    bool can_spread = beneath->could_start && slots > 1 && settings_shape(settings).nodes == 1;

    for (long nodes = 1; can_spread && nodes <= MIN(slots, MOST_NODES_TRIED); nodes++) {
        if (nodes > 1 && packing_slots_on(slots, nodes, 0) == packing_slots_on(slots, nodes - 1, 0))
            continue;
        json_t *request = request_on(settings, nodes, seconds);
        if (job_could_start(answers, request))
            return request;
        json_decref(request);
    }
    return request_on(settings, 1, seconds);
}

static int workers_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    const struct backend *beneath = backend_beneath(settings);
    AUTO_JSON *request = request_on(settings, 1, 0);

    if (beneath->check(answers, settings, err) < 0)
        return -1;
    if (beneath->check(answers, request, err) == 0)
        return 0;
    AUTO_JSON *spread = worker_request(answers, settings, 1);
    return beneath->check(answers, spread, err) < 0 ? error_wrap(err, "a worker") : 0;
}

/* Runs share their workers if they have the same resources and common set-up. */
static void workers_request(const json_t *settings, struct strvec *words)
{
    AUTO_JSON *request = resources_of(settings);

    json_object_del(request, KEY(job_name));
    strvec_format(words, "%ld %ld", packing_of(settings).slots, settings_shape(settings).gpu_share);
    for (const char *const *key = WORDS(KEY(modules), KEY(conda), KEY(venv), KEY(requirements),
                                        KEY(uv), KEY(pixi), KEY(container), KEY(worker_setup));
         *key; key++) {
        struct strbuf text = {0};
        json_write(&text, json_object_get(settings, *key) ?: json_null());
        strvec_add_owned(words, strbuf_take(&text));
    }
    backend_beneath(settings)->request(request, words);
}

static char *workers_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                              struct batch *batch)
{
    AUTO_STRVEC words = {0};
    struct dispatch worker = *dispatch;

    workers_request(dispatch->settings, &words);
    AUTO_FREE char *key = shell_join(strvec_words(&words));
    AUTO_JSON *sized = json_copy((json_t *)dispatch->settings);
    /* A sweep may be extended, but a stage that gathers it needs no room for that. */
    if (spec_needs(sized) || spec_gather(sized))
        json_set_long(sized, KEY(slots), MIN(packing_of(sized).slots, dispatch->count));
    batch->source = json_pack("{ss#so}", "pool", hash_text(key).hex, 12, "request",
                              worker_request(answers, sized, dispatch->count));
    batch->pool = json_get_text(batch->source, "pool");
    worker.settings = batch->request = json_object_get(batch->source, "request");
    worker.command = WORDS("stint", LEADER_ROLE);
    worker.count = 1;
    worker.after = worker.needs = NULL;
    return backend_beneath(dispatch->settings)->describe(answers, &worker, batch);
}

enum dispatch_result workers_staff(struct scheduler_cache *answers, long id, struct error *err)
{
    AUTO_PLAN plan = {0};
    CLEANUP(journal_free) struct journal journal = {0};
    struct order order = {answers->store, &plan, &journal, .pool = ""};

    if (store_load_plan(answers->store, id, &plan, err) < 0)
        return DISPATCH_UNCLEAR;
    struct reconciler reconciler = {&order, source_open(&order), answers, .announces = true};
    enum dispatch_result result = reconcile(&reconciler, err);
    source_close(reconciler.source);
    if (result == DISPATCH_SENT || !reconciler.present)
        return result;
    note("%ld worker%s will have to do for now: %s", reconciler.present, plural(reconciler.present),
         result == DISPATCH_FULL ? "the site's limit on jobs was reached" : err->message);
    return DISPATCH_SENT;
}

static enum dispatch_result workers_submit(struct scheduler_cache *answers,
                                           const struct dispatch *dispatch, job_recorder *record,
                                           void *context, struct error *err)
{
    enum dispatch_result result = workers_staff(answers, dispatch->submission, err);

    if (result != DISPATCH_SENT)
        return result;
    return record(&(struct job){0}, context, err) < 0 ? DISPATCH_UNCLEAR : DISPATCH_SENT;
}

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
    const struct worker_job *barren = last ? workers_have_given_up(workers, last->round) : NULL;

    if (!last)
        return (struct job_status){.phase = JOB_ABSENT};
    if (barren)
        return stopped(ENDED_EXIT, xformat("%d workers in a row could start nothing: %s",
                                           MOST_BARREN_IN_A_ROW, absence_reason(barren)));
    if (presence_of(last) == REFUSED || presence_of(last) == BARREN)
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
        /* Its worker may have started since the scheduler was asked. */
        bool is_carried = own == JOB_RUNNING || number > workers.count ||
                          (own == JOB_WAITING && workers.items[number - 1].started == 0);
        statuses[i] =
            is_carried && common.phase ? (struct job_status){.phase = JOB_RUNNING} : common;
        statuses[i].detail = xstrdup(statuses[i].detail);
    }
    job_status_free(&common);
}

/* A single run needs no call: its worker reads the journal. */
static int workers_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                          bool whole, struct error *err)
{
    AUTO_WORKER_JOBS workers = worker_jobs_of(refs[0].log_folder);

    size_t live = 0;

    (void)count;
    if (!whole)
        return 0;
    if (worker_jobs_read(&workers, err) < 0)
        return -1;
    AUTO_FREE struct job_ref *jobs = xcalloc(workers.count, sizeof *jobs);
    for (size_t i = 0; i < workers.count; i++)
        if (worker_may_have_a_job(&workers.items[i]))
            jobs[live++] = worker_job_ref(&workers, &workers.items[i]);
    return jobs_cancel(answers, jobs, live, false, err);
}

const struct backend workers_backend = {
    .name = WORKERS_BACKEND,
    .is_cluster = true,
    .has_pools = true,
    .check = workers_check,
    .request = workers_request,
    .describe = workers_describe,
    .submit = workers_submit,
    .query = workers_query,
    .cancel = workers_cancel,
};
