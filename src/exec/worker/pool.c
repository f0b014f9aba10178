#include "exec/worker/pool.h"

#include "base/text.h"
#include "core/admission.h"
#include "exec/supervise/closing.h"
#include "jobs/lease.h"
#include "store/records.h"
#include "store/run_load.h"
#include "store/worker_jobs.h"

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

static void close_attempt(const struct order *order, const struct run *run, struct death death)
{
    const struct attempt *last = attempts_last(&run->attempts);
    long round = last->round || !run->ticket.round ? last->round : run->ticket.round->number;
    AUTO_ASSIGNMENT assignment =
        assignment_new(order->store, order->plan, order->journal, round, run->index);
    struct allocation nowhere = {0};
    struct supervisor stand_in = {.run = &assignment,
                                  .policy = policy_from_settings(assignment.settings),
                                  .journal = order->journal,
                                  .attempts = run->attempts,
                                  .allocation = &nowhere};

    if (attempt_close(&stand_in, death, NULL) < 0 || !verdict_is_final(last->verdict))
        return;
    attempt_save_end(&stand_in);
    attempt_give_notice(&stand_in);
}

static bool is_carried(const struct order *order, const struct attempt *attempt)
{
    AUTO_FACTS facts = attempt_facts(attempt);
    AUTO_FREE char *records = records_folder(order->plan, 0);
    AUTO_WORKER_JOBS workers = worker_jobs_of(records);

    /* A power cut can leave a claim without its line, and then no worker is left either. */
    return facts.round && !lease_is_gone(workers.folder, facts.worker_lease);
}

enum pool_status pool_status_of(const struct order *order, long index)
{
    CLEANUP(run_free) struct run run = {0};

    if (run_load(&run, order->store, order->plan, order->journal, index, NULL) < 0)
        return POOL_NOT_YET;
    const struct attempt *attempt = run_current_attempt(&run);
    if (run_end_on_record(&run) == STATE_PENDING && attempt &&
        (!attempt->verdict || attempt->verdict == VERDICT_RETRY)) {
        if (is_carried(order, attempt))
            return POOL_CARRIED;
        if (!attempt->verdict)
            close_attempt(order, &run, (struct death){.reason = "lost its worker"});
        if (!attempt->verdict)
            return POOL_CARRIED;
    }
    enum state end = run_end_on_record(&run);
    if (state_is_success(end))
        return POOL_COMPLETED;
    if (end != STATE_PENDING)
        return attempt && verdict_is_final(attempt->verdict) ? POOL_FAILED : POOL_GIVEN_UP;
    if (run.ticket.cancelled)
        return POOL_GIVEN_UP;
    if (!pool_has(order, index) || admission_for(order->journal, index, run.ticket.round->number,
                                                 "", attempts_last(&run.attempts)) != ADMIT_START)
        return POOL_NOT_YET;
    return attempt ? POOL_FREE : POOL_UNTOUCHED;
}

bool pool_was_taken(const struct order *order, long index)
{
    AUTO_FREE char *records = records_folder(order->plan, index);

    return attempt_exists(records, journal_ticket(order->journal, index).seen + 1);
}

void pool_close_killed(const struct order *order, long index, const char *lease)
{
    CLEANUP(run_free) struct run run = {0};

    if (run_load(&run, order->store, order->plan, order->journal, index, NULL) < 0)
        return;
    AUTO_FACTS facts = attempt_facts(attempts_last(&run.attempts));
    if (!verdict_is_final(facts.verdict) && facts.verdict != VERDICT_CONTINUE &&
        text_equal(facts.worker_lease, lease))
        close_attempt(order, &run,
                      (struct death){.reason = "its supervisor was killed", .left_nothing = true});
}
