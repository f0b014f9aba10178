#include "core/verdict.h"

#include "core/settings.h"

const char *const ended_by_names[] = {"",          "exit",         "asked",         "time_limit",
                                      "preempted", "node_failure", "out_of_memory", "stalled",
                                      "requeued",  "cancelled",    "search",        NULL};
const char *const verdict_names[] = {
    "",          "continue",        "retry",       "completed", "failed", "timeout",
    "cancelled", "out_of_attempts", "no_progress", "stopped",   NULL};

struct policy policy_from_settings(const json_t *settings)
{
    return (struct policy){
        .resumable = spec_resumable(settings),
        .no_requeue = json_get_bool(spec_script(settings), "no_requeue"),
        .checks_steps = spec_check_steps(settings),
        .retries = spec_retries(settings),
        .max_attempts = spec_max_attempts(settings) ?: DEFAULT_MAX_ATTEMPTS,
        .time_limit = (double)spec_time(settings),
        .stall = (double)spec_stall(settings),
    };
}

static enum verdict verdict_before_caps(const struct policy *policy, const struct attempt_end *end)
{
    bool erred = end->exit_code != 0 || end->out_of_memory;

    if (end->cancelled)
        return VERDICT_CANCELLED;
    if (end->fell_behind)
        return VERDICT_STOPPED;
    if (end->linked || end->asked || end->requeued || end->displaced || end->gets_more)
        return VERDICT_CONTINUE;
    if (end->preempted || end->node_failed)
        return policy->no_requeue && !policy->resumable ? VERDICT_FAILED : VERDICT_CONTINUE;
    if (end->time_limit || end->stalled || end->warned) {
        if (policy->resumable)
            return VERDICT_CONTINUE;
        return end->stalled || (erred && !end->time_limit) ? VERDICT_FAILED : VERDICT_TIMEOUT;
    }
    if (!erred)
        return VERDICT_COMPLETED;
    return end->retries_used < policy->retries ? VERDICT_RETRY : VERDICT_FAILED;
}

enum verdict verdict_after(const struct policy *policy, const struct attempt_end *end)
{
    enum verdict verdict = verdict_before_caps(policy, end);

    if (verdict_is_final(verdict))
        return verdict;
    if (end->resubmitted)
        return verdict == VERDICT_RETRY ? VERDICT_FAILED : VERDICT_TIMEOUT;
    if (end->attempts >= policy->max_attempts)
        return VERDICT_OUT_OF_ATTEMPTS;
    bool is_stuck = end->idle_attempts >= IDLE_ATTEMPT_LIMIT || end->starts_over;
    return is_stuck && !end->gets_more ? VERDICT_NO_PROGRESS : verdict;
}

enum ended_by ended_by_of(const struct attempt_end *end)
{
    const struct {
        bool holds;
        enum ended_by cause;
    } causes[] = {
        {end->cancelled, ENDED_CANCELLED},
        {end->fell_behind, ENDED_SEARCH},
        {end->asked, ENDED_ASKED},
        {end->preempted, ENDED_PREEMPTED},
        {end->node_failed, ENDED_NODE_FAILURE},
        {end->requeued, ENDED_REQUEUED},
        {end->stalled, ENDED_STALLED},
        {end->out_of_memory, ENDED_OUT_OF_MEMORY},
        {end->time_limit || (end->warned && end->exit_code == 0), ENDED_TIME_LIMIT},
        {end->displaced, ENDED_REQUEUED},
    };

    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].holds)
            return causes[i].cause;
    return ENDED_EXIT;
}

void attempt_end_add(struct attempt_end *end, enum ended_by cause)
{
    end->cancelled |= cause == ENDED_CANCELLED;
    end->fell_behind |= cause == ENDED_SEARCH;
    end->asked |= cause == ENDED_ASKED;
    end->preempted |= cause == ENDED_PREEMPTED;
    end->node_failed |= cause == ENDED_NODE_FAILURE;
    end->requeued |= cause == ENDED_REQUEUED;
    end->stalled |= cause == ENDED_STALLED;
    end->out_of_memory |= cause == ENDED_OUT_OF_MEMORY;
    end->time_limit |= cause == ENDED_TIME_LIMIT;
}

bool verdict_is_final(enum verdict verdict)
{
    return verdict >= VERDICT_COMPLETED;
}
