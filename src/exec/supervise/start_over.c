#include "exec/supervise/start_over.h"

#include "core/framework.h"
#include "plugins/metrics/steps.h"

/* A third attempt that had gone on would have come three times as far as the first. */
static const double faster_node = 1.5;

/* Only then has it had its chance to save, and only then will the same happen again. */
static bool ran_out_of_time(enum ended_by cause, bool warned)
{
    return cause == ENDED_TIME_LIMIT || (warned && (cause == ENDED_ASKED || cause == ENDED_EXIT));
}

static bool was_alike(const struct attempt *attempt, const struct step_span *span,
                      const struct step_span *latest)
{
    AUTO_FACTS facts = attempt_facts(attempt);

    return ran_out_of_time(facts.ended_by, facts.warned) && span->count &&
           span->axis == latest->axis && span->first == latest->first && span->last > span->first;
}

bool run_starts_over(const struct supervisor *self, const struct attempt_end *end)
{
    const struct assignment *run = self->run;

    if (!self->policy.checks_steps || end->attempts < IDLE_ATTEMPT_LIMIT ||
        !ran_out_of_time(ended_by_of(end), end->warned))
        return false;
    struct metric_run measured = metric_run_of(run, &self->attempts);
    AUTO_FREE struct step_span *spans = metrics_steps(&measured);
    const struct step_span *latest = &spans[self->attempts.count - 1];
    const struct step_span *earliest = latest;
    double furthest = latest->first;

    for (size_t i = self->attempts.count - 1;
         latest->count && i-- > 0 && self->attempts.items[i].round == run->round &&
         was_alike(&self->attempts.items[i], &spans[i], latest);) {
        earliest = &spans[i];
        furthest = MAX(furthest, earliest->last);
    }
    /* A program that reports step 0 at each start may still be getting on. */
    return latest - earliest + 1 >= IDLE_ATTEMPT_LIMIT &&
           (latest->last <= furthest ||
            latest->last - latest->first <= faster_node * (earliest->last - earliest->first));
}

void start_over_explain(const struct supervisor *self, struct strbuf *reason)
{
    const json_t *settings = self->run->settings;

    strbuf_add_text(reason, ", and its steps have started over in each attempt; ");
    if (self->checkpoint && SPEC_HAS(settings, resume_args))
        strbuf_format(reason,
                      "it was given its resume_args, so see that it also restores its step from %s",
                      self->checkpoint);
    else if (self->checkpoint)
        strbuf_format(reason, "have it load %s, by resume_args", self->checkpoint);
    else if (framework_of(settings) || SPEC_HAS(settings, checkpoint))
        strbuf_add_text(reason, "stint finds no whole checkpoint, so see that it saves one, and "
                                "set checkpoint to where");
    else
        strbuf_add_text(reason, "set framework, or checkpoint and resume_args");
    strbuf_add_text(reason, " (or check_steps: false, if it does get on)");
}
