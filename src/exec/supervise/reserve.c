#include "exec/supervise/reserve.h"

#include <math.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/process.h"
#include "store/records.h"

/* A job of its own would escape its array's throttle, and those who wait for the whole array. */
static bool may_change_jobs(const struct supervisor *self)
{
    const struct attempt_facts *place = &self->allocation->place;
    const json_t *settings = self->run->settings;

    return self->scheduler && !self->scheduler->lacks_dependencies && self->policy.resumable &&
           self->notice.end > 0 && !self->run->shape.own_steps &&
           !SPEC_HAS(settings, max_parallel) &&
           platform_element_in(self->scheduler, place->job.job_id) < 0;
}

/* A requeued job would keep the shorter limit, and its owner cannot raise that. */
static bool limit_was_cut(const struct supervisor *self)
{
    return SPEC_HAS(self->run->settings, time_min) &&
           self->notice.end - self->notice.start <
               (self->policy.time_limit > 0 ? self->policy.time_limit : INFINITY);
}

void reserve_plan(struct supervisor *self)
{
    struct reserve *reserve = &self->reserve;
    const struct attempt *last = attempts_last(&self->attempts);
    AUTO_FACTS facts = attempt_facts(last && last->round == self->run->round ? last : NULL);

    reserve->is_early = may_change_jobs(self) && spec_queue_early(self->run->settings) &&
                        self->scheduler->waiting_pays && self->scheduler->waiting_pays();
    reserve->is_possible =
        facts.keeps_reserve || reserve->is_early || (may_change_jobs(self) && limit_was_cut(self));
    if (self->scheduler && facts.next.job_id && !attempt_has_handed_over(&facts)) {
        string_replace(&reserve->job_id, xstrdup(facts.next.job_id));
        string_replace(&reserve->token, xstrdup(facts.next.token));
    }
}

/* A full disk must not end the run, so the job is sent even if this cannot be written. */
static int record_reserve(const struct job *job, void *context, struct error *err)
{
    (void)err;
    supervisor_record(context, &(struct attempt_facts){EVENT_RESERVE, .next = *job});
    return 0;
}

static int record_successor(const struct job *job, void *context, struct error *err)
{
    (void)err;
    supervisor_record(context, &(struct attempt_facts){EVENT_SUCCESSOR, .next = *job,
                                                       .handed_over = clock_now()});
    return 0;
}

enum dispatch_result successor_submit(struct supervisor *self, struct job_call *call,
                                      const char *avoided, bool is_reserve, struct error *err)
{
    AUTO_JSON *settings = json_copy(self->run->settings);

    if (avoided && *avoided)
        json_set_text(settings, KEY(exclude), avoided);
    call->dispatch = (struct dispatch){settings, .is_successor = true, .is_reserve = is_reserve};
    call->record = is_reserve ? record_reserve : record_successor;
    call->context = self;
    return job_submit_next(call, self->run, own_program(), &self->allocation->place.job, err);
}

static void queue(struct supervisor *self)
{
    AUTO_JOB_CALL call = {0};
    AUTO_ERROR err = {0};

    successor_submit(self, &call, NULL, true, &err);
    string_replace(&self->reserve.token, TAKE(call.token));
    string_replace(&self->reserve.job_id, TAKE(call.job_id));
}

void reserve_queue_early(struct supervisor *self)
{
    if (self->reserve.is_early && !self->reserve.job_id)
        queue(self);
    self->reserve.is_early = false;
}

const char *reserve_call_up(struct supervisor *self)
{
    const struct job *own = &self->allocation->place.job;
    struct reserve *reserve = &self->reserve;

    if (!reserve->job_id && reserve->is_possible && may_change_jobs(self) && limit_was_cut(self))
        queue(self);
    if (!reserve->job_id)
        return NULL;
    struct attempt_facts event = {EVENT_SUCCESSOR,
                                  .next = {.job_id = reserve->job_id, .token = reserve->token},
                                  .handed_over = clock_now()};
    CLEANUP(job_status_free) struct job_status status = job_look_up(own, reserve->job_id, NULL);
    if (status.phase == JOB_WAITING && !status.is_held &&
        attempt_record(self->run->records, attempts_last(&self->attempts), &event, DURABLE, NULL) ==
            0)
        return reserve->job_id;
    reserve_give_up(self);
    return NULL;
}

void reserve_give_up(struct supervisor *self)
{
    job_withdraw(&self->allocation->place.job, self->reserve.job_id);
    reserve_free(self);
}

void reserve_dismiss(const struct supervisor *self)
{
    const struct job *own = &self->allocation->place.job;
    AUTO_FACTS facts = attempt_facts(self->scheduler ? attempts_last(&self->attempts) : NULL);

    if (!attempt_has_handed_over(&facts) && !text_equal(facts.next.job_id, own->job_id))
        job_withdraw(own, facts.next.job_id);
}

void reserve_free(struct supervisor *self)
{
    string_replace(&self->reserve.job_id, NULL);
    string_replace(&self->reserve.token, NULL);
}
