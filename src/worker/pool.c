#include "worker/pool.h"

#include "base/text.h"
#include "model/admission.h"
#include "store/assignment.h"
#include "store/crew.h"
#include "store/records.h"

const struct batch *pool_batch_of(const struct journal *journal, long index)
{
    const struct batch *batch = journal_ticket(journal, index).batch;

    return batch && batch->pool && batch->status != BATCH_REFUSED ? batch : NULL;
}

bool pool_has(const struct order *order, long index)
{
    const struct batch *batch = pool_batch_of(order->journal, index);

    return batch && (!*order->pool || text_equal(batch->pool, order->pool));
}

/* False if the disk does not say. */
static bool read_run(const struct order *order, long index, const char *records, struct run *run)
{
    *run = (struct run){.index = index, .ticket = journal_ticket(order->journal, index)};
    return attempts_read(records, 1, &run->attempts, NULL) == 0 &&
           (run->ticket.seen <= (long)run->attempts.count ||
            attempts_read(records, run->ticket.seen + 1, &run->attempts, NULL) == 0);
}

/* With `lease`, its processes may live on until that runs out. */
static void close_attempt(const struct order *order, struct run *run, const char *lease)
{
    struct attempt *last = attempts_last(&run->attempts);
    long round = last->round || !run->ticket.round ? last->round : run->ticket.round->number;
    AUTO_ASSIGNMENT assignment =
        assignment_new(order->store, order->plan, order->journal, round, run->index);
    struct policy policy = policy_from_settings(assignment.settings);
    struct attempt_end end = {.node_failed = true,
                              .cancelled = run->ticket.cancelled,
                              .fell_behind = last->ended_by == ENDED_SEARCH};

    attempts_count_into(&run->attempts, round, false, &end);
    enum verdict verdict = verdict_after(&policy, &end);
    const char *what = end.cancelled ? "cancelled with stint cancel"
                       : lease       ? "lost its worker"
                                     : "its supervisor was killed";
    AUTO_FREE char *reason =
        verdict == VERDICT_OUT_OF_ATTEMPTS
            ? xformat("%s, and that was the last of %ld attempts (max_attempts)", what,
                      end.attempts)
            : xstrdup(what);
    attempt_record_late(assignment.records, last,
                        &(struct attempt_facts){.event = EVENT_END,
                                                .round = round,
                                                .ended_by = ended_by_of(&end),
                                                .verdict = verdict,
                                                .reason = reason,
                                                .lease = lease,
                                                .lingers = lease},
                        NULL);
}

static enum fate fate_of_unfinished(const struct order *order, struct run *run)
{
    const struct attempt *last = attempts_last(&run->attempts);
    AUTO_FACTS facts = attempt_facts(last);
    AUTO_FREE char *records = records_folder(order->plan, 0);
    AUTO_CREW crew = crew_of(records);

    /* A power cut can leave a claim without its line, and then no worker is left either. */
    if (facts.round && (!facts.worker_lease || !crew_lease_is_revoked(&crew, facts.worker_lease)))
        return FATE_CARRIED;
    if (!last->verdict)
        close_attempt(order, run, facts.lease ?: facts.worker_lease);
    return FATE_FREE;
}

enum fate pool_fate_of(const struct order *order, long index)
{
    AUTO_FREE char *records = records_folder(order->plan, index);
    CLEANUP(run_free) struct run run = {0};

    if (plan_reused(order->plan, index))
        return FATE_COMPLETED;
    if (!read_run(order, index, records, &run))
        return FATE_NOT_YET;
    const struct attempt *attempt = run_current_attempt(&run);
    bool is_unfinished = attempt && (!attempt->verdict || attempt->verdict == VERDICT_RETRY);
    if (is_unfinished && fate_of_unfinished(order, &run) == FATE_CARRIED)
        return FATE_CARRIED;
    if (attempt && verdict_is_final(attempt->verdict))
        return state_is_success(state_of_verdict(attempt->verdict)) ? FATE_COMPLETED : FATE_FAILED;
    if (run.ticket.cancelled)
        return FATE_FAILED;
    return pool_has(order, index) && admission_for(order->journal, index, run.ticket.round->number,
                                                   "", attempts_last(&run.attempts)) == ADMIT_START
               ? FATE_FREE
               : FATE_NOT_YET;
}

void pool_close_killed(const struct order *order, long index, const char *lease)
{
    AUTO_FREE char *records = records_folder(order->plan, index);
    CLEANUP(run_free) struct run run = {0};

    if (!read_run(order, index, records, &run))
        return;
    AUTO_FACTS facts = attempt_facts(attempts_last(&run.attempts));
    /* A step on other nodes has a lease of its own, and is not below us. */
    if (!verdict_is_final(facts.verdict) && facts.verdict != VERDICT_CONTINUE &&
        text_equal(facts.worker_lease, lease))
        close_attempt(order, &run, facts.lease);
}
