#include "exec/worker/reconcile.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "exec/worker/pool.h"
#include "jobs/avoidance.h"
#include "jobs/job.h"
#include "jobs/lease.h"
#include "jobs/packing.h"
#include "os/clock.h"
#include "os/process.h"
#include "store/records.h"

struct need {
    const struct batch *batch; /* Of the first run that could start. */
    long run;
    long ready;
    long carried;
};

struct demand {
    struct need *needs;
    size_t count;
    long most_workers;
};

long latest_round(const struct journal *journal)
{
    size_t number = journal->count;

    while (number && !journal->entries[number - 1].is_round)
        number--;
    return (long)number;
}

static struct need *need_of(const struct demand *demand, const char *pool)
{
    for (size_t i = 0; i < demand->count; i++)
        if (text_equal(demand->needs[i].batch->pool, pool))
            return &demand->needs[i];
    return NULL;
}

/* It stops counting once there is work for every worker. */
static struct demand measure_demand(struct reconciler *self)
{
    const struct journal *journal = self->order->journal;
    struct demand demand = {0};
    long wanted = 0;

    source_start_over(self->source);
    for (long index;
         (!demand.count || wanted <= demand.most_workers) && (index = source_peek(self->source));) {
        const struct batch *batch = pool_batch_of(journal, index);
        struct need *need = need_of(&demand, batch->pool);
        if (!need)
            *(need = APPEND(demand.needs, demand.count)) =
                (struct need){.batch = batch, .run = index};
        wanted += need->ready++ % packing_of(batch->request).slots == 0;
        demand.most_workers = MAX(demand.most_workers, packing_of(batch->request).workers);
        source_take(self->source, index);
    }
    AUTO_RANGES carried = source_carried_elsewhere(self->source);
    RANGES_FOREACH (&carried, index) {
        struct need *need = need_of(&demand, pool_batch_of(journal, index)->pool);
        if (need)
            need->carried++;
    }
    return demand;
}

bool reconciler_finds_work(struct reconciler *self)
{
    source_start_over(self->source);
    return source_peek(self->source);
}

/* Its runs can then be taken by others. The leases were listed before the scheduler was asked. */
static void revoke_leases_of_the_absent(const struct worker_jobs *workers)
{
    for (size_t i = 0; i < workers->leases.count; i++) {
        long number = worker_of_lease(workers->leases.items[i]);
        enum job_phase phase = number >= 1 && (size_t)number <= workers->count
                                   ? workers->items[number - 1].status.phase
                                   : JOB_UNKNOWN;
        if (phase != JOB_UNKNOWN && phase != JOB_RUNNING)
            lease_revoke(workers->folder, workers->leases.items[i]);
    }
}

/* A stalled scheduler may yet make such a job, after another has taken its place. */
static void close_the_unconfirmed(const struct worker_jobs *workers)
{
    for (const struct worker_job *worker = workers->items;
         worker && worker < workers->items + workers->count; worker++)
        if (worker_may_have_a_job(worker) && !worker->job.job_id && worker->started == 0 &&
            worker->status.phase == JOB_ABSENT)
            worker_record_answer(workers, worker->number, &(struct worker_job){.closed = true},
                                 NULL);
}

json_t *reconciler_request(const struct reconciler *self, const struct worker_job *worker)
{
    const struct order *order = self->order;
    AUTO_JSON *own = plan_run_settings(order->plan, worker->run);
    AUTO_JSON *request = json_copy(worker->request);
    AUTO_STRVEC avoided = {0};

    json_object_set(request, KEY(avoid_for), json_object_get(own, KEY(avoid_for)));
    return avoiding_bad_nodes(order->store, order->plan, request, worker->job.cluster,
                              self->answers, &avoided);
}

/* The demand is older than one that this call has submitted, so it counts even if it has left. */
static enum presence presence_for(const struct reconciler *self, const struct worker_job *worker)
{
    return worker->number == self->leaver                 ? LEAVING
           : ranges_has(&self->submitted, worker->number) ? PRESENT
                                                          : presence_of(worker);
}

struct new_worker {
    const struct worker_jobs *workers;
    struct worker_job worker;
    bool is_overtaken; /* Someone else has claimed its number. */
};

static int record_job(const struct job *job, void *context, struct error *err)
{
    struct new_worker *added = context;
    struct worker_job *worker = &added->worker;

    if (worker->job.token)
        return worker_record_answer(added->workers, worker->number,
                                    &(struct worker_job){.job = *job}, err);
    worker->job.backend = job->backend;
    worker->job.token = job->token;
    int claimed = worker_jobs_claim(added->workers, worker, err);
    added->is_overtaken = !claimed;
    return claimed - 1;
}

/* `worker` says what it is for. DISPATCH_SENT also if someone else has just added a worker. */
static enum dispatch_result submit_worker(struct reconciler *self,
                                          const struct worker_jobs *workers,
                                          struct worker_job worker, struct error *err)
{
    const struct order *order = self->order;
    AUTO_JSON *submitter = process_identity(getpid());
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};
    AUTO_STRVEC peers = {0};

    worker.number = (long)workers->count + 1;
    worker.submitted = clock_now();
    worker.submitter = submitter;
    worker.round = latest_round(order->journal);
    strvec_add_all(&command, WORDS(journal_ticket(order->journal, worker.run).round->program,
                                   LEADER_ROLE, order->store->home));
    strvec_format(&command, "%ld", order->plan->id);
    strvec_format(&command, "%ld", worker.number);
    if (self->leaver || worker.follows)
        strvec_add(&after, self->job->place.job.job_id);
    for (const struct worker_job *other = workers->items;
         other && other < workers->items + workers->count; other++)
        if (other->job.job_id && presence_for(self, other) == PRESENT)
            strvec_add(&peers, other->job.job_id);
    AUTO_JSON *settings = reconciler_request(self, &worker);
    struct new_worker added = {workers, .worker = worker};
    AUTO_JOB_CALL call = {platform_of(settings),
                          {.settings = settings,
                           .command = strvec_words(&command),
                           .log_folder = workers->records,
                           .count = 1,
                           .after = &after,
                           .peers = &peers,
                           .is_successor = after.count,
                           .is_reserve = worker.follows},
                          record_job,
                          .context = &added};
    enum dispatch_result result = job_submit(&call, self->answers, err);
    if (result == DISPATCH_SENT && !worker.follows)
        ranges_add(&self->submitted, worker.number);
    if (result == DISPATCH_SENT && self->announces)
        note("%s job %s: worker %ld of submission %ld", platform_of(settings)->title, call.job_id,
             worker.number, order->plan->id);
    return added.is_overtaken ? DISPATCH_SENT : result;
}

/* The pool that is short of a worker, if the submission has room for one more. */
static const struct need *find_shortage(struct reconciler *self, const struct worker_jobs *workers,
                                        const struct demand *demand)
{
    AUTO_FREE long *slots = xcalloc(demand->count, sizeof *slots);
    long round = latest_round(self->order->journal);
    long room = demand->most_workers;

    self->present = 0;
    for (size_t i = 0; i < workers->count; i++) {
        const struct worker_job *worker = &workers->items[i];
        const struct need *need = need_of(demand, worker->pool);
        enum presence presence = presence_for(self, worker);
        self->present += presence == PRESENT;
        room -= takes_a_place(worker, presence, round);
        if (need && presence == PRESENT && !packing_of(worker->request).is_shared)
            slots[need - demand->needs] += MIN(packing_of(worker->request).slots, INT_MAX);
    }
    if (room <= 0 || workers_have_given_up(workers, round))
        return NULL;
    for (size_t i = 0; i < demand->count; i++)
        if (slots[i] < demand->needs[i].ready + demand->needs[i].carried)
            return &demand->needs[i];
    return NULL;
}

/* Without asking again about those that were known, or each new one would cost a query. */
static int add_newcomers(struct worker_jobs *workers, struct error *err)
{
    size_t known = workers->count;
    AUTO_FREE struct worker_job *before = xcalloc(known, sizeof *before);

    for (size_t i = 0; i < known; i++) {
        before[i] = workers->items[i];
        workers->items[i].status = (struct job_status){0};
    }
    int status = worker_jobs_read(workers, err);
    for (size_t i = 0; i < known; i++) {
        if (i < workers->count) {
            workers->items[i].status = before[i].status;
            workers->items[i].is_unused = before[i].is_unused;
        } else {
            job_status_free(&before[i].status);
        }
    }
    for (size_t i = known; i < workers->count; i++)
        workers->items[i].is_unused = workers->items[i].follows;
    return status == 0 && workers->count <= known
               ? error_set(err, "a new record in %s does not show up", workers->folder)
               : status;
}

static bool pool_has_work(struct reconciler *self, const char *pool)
{
    source_start_over(self->source);
    for (long index; (index = source_peek(self->source)); source_take(self->source, index))
        if (text_equal(pool_batch_of(self->order->journal, index)->pool, pool))
            return true;
    return false;
}

static enum dispatch_result submit_enough(struct reconciler *self, struct worker_jobs *workers,
                                          const struct demand *demand, struct error *err)
{
    for (const struct need *need; (need = find_shortage(self, workers, demand));) {
        struct worker_job worker = {.pool = need->batch->pool,
                                    .run = need->run,
                                    .request = need->batch->request,
                                    .job.cluster = need->batch->job.cluster};
        enum dispatch_result result = submit_worker(self, workers, worker, err);
        const char *own_pool = self->leaver ? workers->items[self->leaver - 1].pool : NULL;
        if (result != DISPATCH_SENT) {
            self->own_pool_is_served |=
                own_pool && result != DISPATCH_UNCLEAR && !pool_has_work(self, own_pool);
            return result;
        }
        self->own_pool_is_served |= text_equal(own_pool, worker.pool);
        if (add_newcomers(workers, err) < 0)
            return DISPATCH_UNCLEAR;
    }
    return DISPATCH_SENT;
}

void reconciler_add_standby(struct reconciler *self, struct worker_jobs *workers, long number)
{
    const struct worker_job *own = &workers->items[number - 1];
    AUTO_ERROR err = {0};

    submit_worker(self, workers,
                  (struct worker_job){.follows = number,
                                      .pool = own->pool,
                                      .run = own->run,
                                      .request = own->request,
                                      .job.cluster = own->job.cluster},
                  &err);
}

enum dispatch_result reconcile(struct reconciler *self, struct error *err)
{
    AUTO_FREE char *records = records_folder(self->order->plan, 0);
    AUTO_WORKER_JOBS workers = worker_jobs_of(records);

    self->own_pool_is_served = false;
    scheduler_cache_forget_jobs(self->answers);
    if (worker_jobs_query(&workers, self->answers, err) < 0)
        return DISPATCH_UNCLEAR;
    revoke_leases_of_the_absent(&workers);
    close_the_unconfirmed(&workers);
    struct demand demand = measure_demand(self);
    enum dispatch_result result = submit_enough(self, &workers, &demand, err);
    ranges_free(&self->submitted);
    free(demand.needs);
    return result;
}

enum dispatch_result reconcile_submission(struct scheduler_cache *answers, long id,
                                          struct error *err)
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
         dispatch_refusal(result, err));
    return DISPATCH_SENT;
}
