#include "worker/staffing.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/avoidance.h"
#include "backend/job.h"
#include "backend/lease.h"
#include "backend/packing.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/process.h"
#include "store/records.h"
#include "worker/pool.h"

struct need {
    const struct batch *batch; /* Of the first run that could start. */
    long run;
    long ready;
    long carried;
};

struct census {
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

static struct need *need_of(const struct census *census, const char *pool)
{
    for (size_t i = 0; i < census->count; i++)
        if (text_equal(census->needs[i].batch->pool, pool))
            return &census->needs[i];
    return NULL;
}

/* It stops counting once there is work for every worker. */
static struct census take_census(struct staffing *self)
{
    const struct journal *journal = self->order->journal;
    struct census census = {0};
    long wanted = 0;

    source_start_over(self->source);
    for (long index;
         (!census.count || wanted <= census.most_workers) && (index = source_peek(self->source));) {
        const struct batch *batch = pool_batch_of(journal, index);
        struct need *need = need_of(&census, batch->pool);
        if (!need)
            *(need = APPEND(census.needs, census.count)) =
                (struct need){.batch = batch, .run = index};
        wanted += need->ready++ % packing_of(batch->request).slots == 0;
        census.most_workers = MAX(census.most_workers, packing_of(batch->request).workers);
        source_take(self->source, index);
    }
    AUTO_RANGES carried = source_carried_elsewhere(self->source);
    RANGES_FOREACH (&carried, index) {
        struct need *need = need_of(&census, pool_batch_of(journal, index)->pool);
        if (need)
            need->carried++;
    }
    return census;
}

bool staffing_finds_work(struct staffing *self)
{
    source_start_over(self->source);
    return source_peek(self->source);
}

const struct member *crew_has_given_up(const struct crew *crew, long round)
{
    const struct member *last = NULL;
    long count = 0;

    for (size_t i = crew->count; i-- > 0 && crew->members[i].round >= round;) {
        const struct member *member = &crew->members[i];
        if (member->load.runs > member->earlier_runs)
            break;
        if (presence_of(member) != BARREN && !(presence_of(member) == LEAVING && member->reason))
            continue;
        last = last ?: member;
        count += 1 + member->barren_starts;
    }
    return count >= MOST_BARREN_IN_A_ROW ? last : NULL;
}

/* Its runs can then be taken by others. The leases were listed before the scheduler was asked. */
static void revoke_leases_of_the_absent(const struct crew *crew)
{
    for (size_t i = 0; i < crew->leases.count; i++) {
        long number = crew_lease_holder(crew->leases.items[i]);
        enum job_phase phase = number >= 1 && (size_t)number <= crew->count
                                   ? crew->members[number - 1].status.phase
                                   : JOB_UNKNOWN;
        if (phase != JOB_UNKNOWN && phase != JOB_RUNNING)
            lease_revoke(crew->folder, crew->leases.items[i]);
    }
}

json_t *staffing_request(const struct staffing *self, const struct member *member)
{
    const struct order *order = self->order;
    AUTO_JSON *own = plan_run_settings(order->plan, member->run);
    AUTO_JSON *request = json_copy(member->request);
    AUTO_STRVEC avoided = {0};

    json_object_set(request, KEY(avoid_for), json_object_get(own, KEY(avoid_for)));
    return avoiding_bad_nodes(order->store, order->plan, request, member->job.cluster,
                              self->answers, &avoided);
}

struct hiring {
    const struct crew *crew;
    struct member member;
    bool is_overtaken; /* Someone else has claimed its number. */
};

static int record_job(const struct job *job, void *context, struct error *err)
{
    struct hiring *hiring = context;
    struct member *member = &hiring->member;

    if (member->job.token)
        return crew_record_answer(hiring->crew, member->number, &(struct member){.job = *job}, err);
    member->job.backend = job->backend;
    member->job.token = job->token;
    int claimed = crew_claim(hiring->crew, member, err);
    hiring->is_overtaken = !claimed;
    return claimed - 1;
}

/* `member` says what it is for. DISPATCH_SENT also if someone else has just added a worker. */
static enum dispatch_result submit_worker(const struct staffing *self, const struct crew *crew,
                                          struct member member, struct error *err)
{
    const struct order *order = self->order;
    AUTO_JSON *hirer = process_identity(getpid());
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    member.number = (long)crew->count + 1;
    member.hired = clock_now();
    member.hirer = hirer;
    member.round = latest_round(order->journal);
    strvec_add_all(&command, WORDS(journal_ticket(order->journal, member.run).round->program,
                                   HEAD_ROLE, order->store->home));
    strvec_format(&command, "%ld", order->plan->id);
    strvec_format(&command, "%ld", member.number);
    if (self->leaver || member.follows)
        strvec_add(&after, self->job->place.job.job_id);
    AUTO_JSON *settings = staffing_request(self, &member);
    struct hiring hiring = {crew, .member = member};
    AUTO_JOB_CALL call = {backend_beneath(settings),
                          {.settings = settings,
                           .command = strvec_words(&command),
                           .log_folder = crew->records,
                           .count = 1,
                           .after = &after,
                           .is_successor = after.count,
                           .is_reserve = member.follows},
                          record_job,
                          .context = &hiring};
    enum dispatch_result result = job_submit(&call, self->answers, err);
    if (result == DISPATCH_SENT && self->announces)
        note("%s job %s: worker %ld of submission %ld", platform_of(settings)->title, call.job_id,
             member.number, order->plan->id);
    return hiring.is_overtaken ? DISPATCH_SENT : result;
}

/* The pool that is short of a worker, if the submission has room for one more. */
static const struct need *find_vacancy(struct staffing *self, const struct crew *crew,
                                       const struct census *census)
{
    long round = latest_round(self->order->journal);
    AUTO_FREE long *slots = xcalloc(census->count, sizeof *slots);
    long seats = census->most_workers;

    self->present = 0;
    for (size_t i = 0; i < crew->count; i++) {
        const struct member *member = &crew->members[i];
        const struct need *need = need_of(census, member->pool);
        enum presence presence = member->number == self->leaver ? LEAVING : presence_of(member);
        self->present += presence == PRESENT;
        seats -= presence == PRESENT || (presence == CANCELLED && member->round >= round);
        if (need && presence == PRESENT)
            slots[need - census->needs] += MIN(packing_of(member->request).slots, INT_MAX);
    }
    if (seats <= 0 || crew_has_given_up(crew, round))
        return NULL;
    for (size_t i = 0; i < census->count; i++)
        if (slots[i] < census->needs[i].ready + census->needs[i].carried)
            return &census->needs[i];
    return NULL;
}

/* Without asking again about those that were known, or each hire would cost a query. */
static int add_newcomers(struct crew *crew, struct error *err)
{
    size_t known = crew->count;
    AUTO_FREE struct member *before = xcalloc(known, sizeof *before);

    for (size_t i = 0; i < known; i++) {
        before[i] = crew->members[i];
        crew->members[i].status = (struct job_status){0};
    }
    int status = crew_read(crew, err);
    for (size_t i = 0; i < known; i++) {
        if (i < crew->count) {
            crew->members[i].status = before[i].status;
            crew->members[i].is_unused = before[i].is_unused;
        } else {
            job_status_free(&before[i].status);
        }
    }
    for (size_t i = known; i < crew->count; i++)
        crew->members[i].is_unused = crew->members[i].follows;
    return status == 0 && crew->count <= known
               ? error_set(err, "a new record in %s does not show up", crew->folder)
               : status;
}

static enum dispatch_result hire_enough(struct staffing *self, struct crew *crew,
                                        const struct census *census, struct error *err)
{
    for (const struct need *need; (need = find_vacancy(self, crew, census));) {
        struct member member = {.pool = need->batch->pool,
                                .run = need->run,
                                .request = need->batch->request,
                                .job.cluster = need->batch->job.cluster};
        bool is_own_pool =
            self->leaver && text_equal(crew->members[self->leaver - 1].pool, member.pool);
        enum dispatch_result result = submit_worker(self, crew, member, err);
        if (result != DISPATCH_SENT) {
            self->own_pool_is_served |= !is_own_pool && result != DISPATCH_UNCLEAR;
            return result;
        }
        self->own_pool_is_served |= is_own_pool;
        if (add_newcomers(crew, err) < 0)
            return DISPATCH_UNCLEAR;
    }
    return DISPATCH_SENT;
}

void staffing_add_standby(struct staffing *self, struct crew *crew, long number)
{
    const struct member *own = &crew->members[number - 1];
    AUTO_ERROR err = {0};

    submit_worker(self, crew,
                  (struct member){.follows = number,
                                  .pool = own->pool,
                                  .run = own->run,
                                  .request = own->request,
                                  .job.cluster = own->job.cluster},
                  &err);
}

enum dispatch_result reconcile(struct staffing *self, struct error *err)
{
    AUTO_FREE char *records = records_folder(self->order->plan, 0);
    AUTO_CREW crew = crew_of(records);

    self->own_pool_is_served = false;
    scheduler_cache_forget_jobs(self->answers);
    if (roll_call(&crew, self->answers, err) < 0)
        return DISPATCH_UNCLEAR;
    revoke_leases_of_the_absent(&crew);
    struct census census = take_census(self);
    enum dispatch_result result = hire_enough(self, &crew, &census, err);
    free(census.needs);
    return result;
}
