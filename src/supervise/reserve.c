#include "supervise/reserve.h"

#include <math.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/publish.h"
#include "store/records.h"

/* A job of its own would escape its array's throttle, and those who wait for the whole array. */
static bool may_change_jobs(const struct supervisor *self)
{
    const struct attempt_facts *place = &self->allocation->place;
    const json_t *settings = self->run->settings;

    return self->scheduler && self->policy.resumable && self->notice.end > 0 &&
           !self->run->shape.own_steps && !SPEC_HAS(settings, max_parallel) &&
           (!place->plain_job_id || text_equal(place->plain_job_id, place->job.job_id));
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
                        self->scheduler->waiting_pays();
    reserve->is_possible =
        facts.keeps_reserve || reserve->is_early || (may_change_jobs(self) && limit_was_cut(self));
    if (self->scheduler && facts.reserve_job_id && !facts.next_token) {
        string_replace(&reserve->job_id, xstrdup(facts.reserve_job_id));
        string_replace(&reserve->token, xstrdup(facts.reserve_token));
    }
}

static void queue(struct supervisor *self)
{
    struct reserve *reserve = &self->reserve;

    string_replace(&reserve->token, unique_token(16));
    string_replace(&reserve->job_id,
                   self->scheduler->queue_reserve(self->allocation, self->run, reserve->token));
    if (reserve->job_id)
        supervisor_record(self,
                          &(struct attempt_facts){EVENT_RESERVE, .reserve_job_id = reserve->job_id,
                                                  .reserve_token = reserve->token});
}

void reserve_queue_early(struct supervisor *self)
{
    if (self->reserve.is_early && !self->reserve.job_id)
        queue(self);
    self->reserve.is_early = false;
}

const char *reserve_call_up(struct supervisor *self)
{
    struct reserve *reserve = &self->reserve;

    if (!reserve->job_id && reserve->is_possible && may_change_jobs(self) && limit_was_cut(self))
        queue(self);
    if (!reserve->job_id)
        return NULL;
    struct attempt_facts event = {EVENT_SUCCESSOR, .next_token = reserve->token,
                                  .next_job_id = reserve->job_id, .handed_over = clock_now()};
    if (self->scheduler->is_waiting(reserve->job_id) &&
        attempt_record(self->run->records, attempts_last(&self->attempts), &event, DURABLE, NULL) ==
            0)
        return reserve->job_id;
    self->scheduler->cancel(reserve->job_id);
    reserve_free(self);
    return NULL;
}

void reserve_dismiss(const struct supervisor *self)
{
    AUTO_FACTS facts = attempt_facts(self->scheduler ? attempts_last(&self->attempts) : NULL);

    if (self->scheduler && facts.reserve_job_id &&
        !text_equal(facts.reserve_job_id, self->allocation->place.job.job_id))
        self->scheduler->cancel(facts.reserve_job_id);
}

void reserve_free(struct supervisor *self)
{
    string_replace(&self->reserve.job_id, NULL);
    string_replace(&self->reserve.token, NULL);
}
