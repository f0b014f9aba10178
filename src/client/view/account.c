#include "client/view/account.h"

#include "base/text.h"
#include "client/view/resource_use.h"
#include "core/spec.h"
#include "os/clock.h"
#include "store/records.h"

/* One run's attempts, gone through in order. Times are Unix seconds. */
struct tracing {
    struct account *account;
    double ready_at;      /* When the run was queued, or its last attempt ended. */
    bool follows_attempt; /* Of the same round. */
    bool is_in_same_job;
    bool waits_for_runs;
    bool has_crashed; /* In the end, so only what it has saved is of use. */
    enum ended_by last_cause;
    double spare_cost;
    bool has_used_spare;
};

static double clamp(double value, double low, double high)
{
    return MAX(MIN(value, high), low);
}

/* The job became eligible, started, and then the attempt did. The first two may be unknown. */
static void add_gap(struct tracing *tracing, double eligible, double job_started, double started)
{
    struct account *account = tracing->account;
    double from = MIN(tracing->ready_at, started);
    double queued = tracing->follows_attempt ? clamp(eligible, from, started) : from;
    double granted = tracing->follows_attempt && job_started > 0 ? job_started : started;
    double waiting = tracing->is_in_same_job ? 0 : clamp(granted, queued, started) - queued;
    double handover = started - from - waiting;

    account->uses[TIME_WAITING] += waiting;
    account->uses[TIME_HANDOVER] += handover;
    if (tracing->last_cause == ENDED_NODE_FAILURE && !tracing->is_in_same_job)
        account->sinks[SINK_NEW_JOB_FOR_NODE] += waiting + handover;
    else if (tracing->follows_attempt || !tracing->waits_for_runs)
        account->sinks[SINK_QUEUE] += waiting;
    if (tracing->last_cause == ENDED_TIME_LIMIT)
        account->sinks[SINK_TIME_LIMITS] += waiting + handover;
}

static double staging_seconds(const struct attempt_facts *facts)
{
    double longest = 0;
    const char *key;
    json_t *fact;

    for (size_t i = 0; i < json_array_size(facts->nodes); i++)
        json_object_foreach (json_array_get(facts->nodes, i), key, fact)
            if (text_after(key, "data."))
                longest = MAX(longest, json_get_double(fact, "seconds"));
    return longest;
}

static void add_setup(struct tracing *tracing, const struct attempt_facts *facts, double seconds)
{
    struct account *account = tracing->account;
    double staging = MIN(staging_seconds(facts), seconds);

    account->uses[TIME_SETUP] += seconds;
    account->sinks[SINK_STAGING] += staging;
    account->sinks[SINK_SETUP] += seconds - staging;
    if (tracing->last_cause == ENDED_TIME_LIMIT)
        account->sinks[SINK_TIME_LIMITS] += seconds;
}

static enum time_sink sink_of_loss(enum ended_by cause)
{
    return cause == ENDED_STALLED      ? SINK_STALLS
           : cause == ENDED_TIME_LIMIT ? SINK_LATE_WARNING
                                       : SINK_RARE_SAVES;
}

static void add_work(struct tracing *tracing, const struct attempt_facts *facts, double from,
                     double until, bool is_running)
{
    struct account *account = tracing->account;
    bool has_finished = facts->verdict && state_is_success(state_of_verdict(facts->verdict));
    bool left_by_itself = facts->ended_by == ENDED_ASKED ||
                          (facts->warned && facts->exit_code.is_set && !facts->exit_code.value);
    bool saves_are_seen = facts->checkpoint || facts->saved_at > 0;

    if (!saves_are_seen && !left_by_itself && !has_finished && tracing->has_crashed) {
        account->uses[TIME_LOST] += until - from;
        return;
    }
    double kept_until =
        is_running || has_finished || !saves_are_seen ? until : clamp(facts->saved_at, from, until);
    bool is_leaving = left_by_itself && kept_until > from;

    account->uses[TIME_TRAINING] += kept_until - from;
    account->uses[is_leaving ? TIME_HANDOVER : TIME_LOST] += until - kept_until;
    account->sinks[sink_of_loss(facts->ended_by)] += is_leaving ? 0 : until - kept_until;
    if (!saves_are_seen && !is_running && !left_by_itself && !has_finished)
        account->sinks[SINK_UNSEEN_SAVES] += until - from;
}

/* An attempt that died with its supervisor lasted at least until its last sign of life. */
static double end_of(const struct attempt_facts *facts, long number, const char *records)
{
    if (facts->ended > 0)
        return MAX(facts->ended, facts->started);
    AUTO_JSON *use = use_of_attempt(facts, number, records);
    return MAX(MAX(facts->training_at, facts->saved_at),
               facts->started + json_get_double(use, "seconds"));
}

static void add_attempt(struct tracing *tracing, const struct attempt_facts *facts, double ended,
                        bool is_running)
{
    struct account *account = tracing->account;
    double began = clamp(facts->started + facts->lease_wait, facts->started, ended);
    /* Older records do not tell the set-up from the training. */
    double training_at = facts->training_at > 0 ? clamp(facts->training_at, began, ended)
                         : is_running           ? ended
                                                : began;
    double held = ended - (tracing->is_in_same_job ? tracing->ready_at : facts->started);

    add_gap(tracing, facts->job_eligible, facts->job_started, facts->started);
    account->uses[TIME_HANDOVER] += began - facts->started;
    add_setup(tracing, facts, training_at - began);
    add_work(tracing, facts, training_at, ended, is_running);
    tracing->spare_cost += held * (double)facts->spare_nodes / (double)MAX(facts->hosts.count, 1);
    tracing->has_used_spare |= facts->stays && facts->ended_by == ENDED_NODE_FAILURE;
    tracing->ready_at = ended;
    tracing->follows_attempt = true;
    tracing->is_in_same_job = facts->stays || facts->verdict == VERDICT_RETRY ||
                              !platform_or_original(facts->job.backend)->is_cluster;
    tracing->last_cause =
        facts->ended_by == ENDED_ASKED && facts->warned ? ENDED_TIME_LIMIT : facts->ended_by;
}

static void begin_round(struct tracing *tracing, const struct submission *sub, long round)
{
    bool is_known = round > 0 && (size_t)round <= sub->journal.count;
    double queued = is_known ? sub->journal.entries[round - 1].time : 0;

    tracing->ready_at =
        MAX(tracing->ready_at, queued > 0 ? queued : json_get_double(sub->plan.head, "time"));
    tracing->follows_attempt = tracing->is_in_same_job = false;
    tracing->last_cause = ENDED_NOT_YET;
}

void account_add_run(struct account *account, const struct submission *sub, const struct run *run)
{
    AUTO_FREE char *records = records_folder(&sub->plan, run->index);
    const json_t *settings = plan_stage_of(&sub->plan, run->index)->settings;
    struct tracing tracing = {
        account, .waits_for_runs = spec_needs(settings) || spec_gather(settings),
        .has_crashed = run->state == STATE_FAILED || run->state == STATE_LOST};
    long round = 0;

    for (size_t i = 0; i < run->attempts.count; i++) {
        const struct attempt *attempt = &run->attempts.items[i];
        AUTO_FACTS facts = attempt_facts(attempt);
        bool is_running =
            run->state == STATE_RUNNING && i + 1 == run->attempts.count && !facts.verdict;
        if (facts.started == 0)
            continue;
        if (attempt->round != round)
            begin_round(&tracing, sub, round = attempt->round);
        add_attempt(&tracing, &facts,
                    is_running ? MAX(clock_now(), facts.started)
                               : end_of(&facts, attempt->number, records),
                    is_running);
    }
    if (run->state == STATE_PENDING && run->ticket.round) {
        if (run->ticket.round->number != round)
            begin_round(&tracing, sub, run->ticket.round->number);
        add_gap(&tracing, 0, 0, clock_now());
    }
    account->uses[TIME_SPARES] += tracing.spare_cost;
    account->sinks[SINK_UNUSED_SPARES] += tracing.has_used_spare ? 0 : tracing.spare_cost;
}

double account_total(const struct account *account)
{
    double total = 0;

    for (size_t use = 0; use < TIME_USES; use++)
        total += account->uses[use];
    return total;
}
