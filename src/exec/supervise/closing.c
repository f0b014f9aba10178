#include "exec/supervise/closing.h"

#include "base/text.h"
#include "exec/supervise/blame.h"
#include "exec/supervise/ending.h"
#include "exec/supervise/growth.h"
#include "exec/supervise/hooks.h"
#include "exec/supervise/start_over.h"
#include "jobs/notify.h"
#include "store/checkpoint.h"
#include "store/ends.h"
#include "store/records.h"
#include "store/results.h"

enum {
    FEWEST_ENDS_IN_AN_UPDATE = 250,
    MOST_UPDATES = 100
};

struct attempt_facts attempt_judge(const struct supervisor *self, struct findings *found,
                                   const char *checkpoint)
{
    CALL_HOOKS(examine, self, found);
    bool idle = !found->was_kept_back && text_equal(checkpoint, checkpoint_stamp(self->run).hex);

    attempts_count_into(&self->attempts, self->run->round, idle, &found->end);
    found->end.starts_over = !found->end.linked && run_starts_over(self, &found->end);
    found->end.gets_more = growth_is_due(self, found, idle);
    struct attempt_facts event = ending_event(
        self, found, verdict_after(&self->policy, &found->end), idle && !found->end.gets_more);
    CALL_HOOKS(judged, self, found, &event);
    return event;
}

static void find_cut_off(const struct supervisor *self, const struct attempt_facts *facts,
                         struct death death, struct findings *found)
{
    attempt_end_add(&found->end, death.cause ?: ENDED_NODE_FAILURE);
    found->loss = death.reason;
    found->end.requeued = found->end.requeued || death.was_requeued;
    /* The scheduler's own cancel takes one job, and leaves a link that was queued before it. */
    found->end.cancelled = (found->end.cancelled && !death.link) ||
                           journal_cancels(self->journal, self->run->round, self->run->index);
    found->end.linked = death.link;
    found->own_successor = death.link ? xstrdup(death.link->job.job_id) : NULL;
    if (death.was_requeued && !death.cause && facts->hosts.count)
        blame_host(found, facts->own_host ?: facts->hosts.items[0], NODE_WENT_SILENT);
}

int attempt_close(struct supervisor *self, struct death death, struct error *err)
{
    struct attempt *last = attempts_last(&self->attempts);
    AUTO_FACTS facts = attempt_facts(last);
    AUTO_FINDINGS found = findings_new(self->run->shape);

    /* One that was to be retried has had its say. */
    death.cause = death.cause ?: last->verdict ? ENDED_NOT_YET : last->ended_by;
    bool has_finished = attempt_had_finished(last, death.cause);
    if (has_finished) {
        found.exit_count = 1;
        found.remark = xstrdup("its supervisor was lost just after that");
    } else {
        find_cut_off(self, &facts, death, &found);
    }
    AUTO_FACTS event = attempt_judge(self, &found, facts.checkpoint);
    event.round = self->run->round;
    event.ended = 0;
    /* A step on other nodes has a lease of its own, and is not below whoever has cleared this one.
     */
    event.lease = facts.lease ?: death.left_nothing ? NULL : facts.worker_lease;
    event.lingers = !has_finished && (event.lease || !death.left_nothing);
    if (death.link && event.verdict == VERDICT_CONTINUE) {
        event.linked = true;
        event.next.token = death.link->job.token;
        event.next.job_id = death.link->job.job_id;
    }
    return attempt_record_late(self->run->records, last, &event, err);
}

void attempt_save_end(const struct supervisor *self)
{
    const struct assignment *run = self->run;

    /* A worker saves its brief runs all at once. */
    if (supervisor_durability(self) != DURABLE)
        return;
    end_save(run->store, run->plan->id, run->index, &self->attempts);
    /* So that a sweep which nobody looks at does not use up a quota on files. */
    if (run->index % MAX(FEWEST_ENDS_IN_AN_UPDATE, run->plan->run_count / MOST_UPDATES) == 0)
        results_update(run->store, run->plan->id);
}

void attempt_give_notice(void *supervisor)
{
    const struct supervisor *self = supervisor;
    AUTO_FACTS facts = attempt_facts(attempts_last(&self->attempts));

    notify_once(self->run, state_of_verdict(facts.verdict),
                facts.exit_code.is_set ? (int)facts.exit_code.value : -1, facts.reason);
}
