/* Bugs that can be switched on, to show that the simulator's checks can fail. */
#include "model/pipeline.h"
#include "supervise/succession.h"
#include "world.h"

enum plant {
    NOTHING,
    NO_LEASE,
    NO_GUARD,
    NEEDS_ARE_IGNORED,
    WARNING_IS_FORGOTTEN,
    CANCEL_IS_UNSEEN,
    JOBS_ARE_NOT_ASKED_ABOUT,
    PREEMPTION_IS_FINAL,
    NO_FENCE,
};

const char *const plant_names[] = {"",
                                   "no-lease",
                                   "no-guard",
                                   "needs-are-ignored",
                                   "warning-is-forgotten",
                                   "cancel-is-unseen",
                                   "jobs-are-not-asked-about",
                                   "preemption-is-final",
                                   "no-fence",
                                   NULL};
int planted;

bool fence_is_planted_out(void)
{
    return planted == NO_FENCE;
}

/* A successor starts at once. */
WRAP(bool, succession_await, struct supervisor *self)
{
    return planted == NO_LEASE || REAL(succession_await)(self);
}

WRAP(int, lease_guard, const struct allocation *allocation, struct assignment *run,
     int (*work)(struct assignment *))
{
    return planted == NO_GUARD || planted == NO_LEASE ? work(run)
                                                      : REAL(lease_guard)(allocation, run, work);
}

WRAP(struct ranges, pipeline_needs, const struct plan *plan, long index)
{
    return planted == NEEDS_ARE_IGNORED ? (struct ranges){0} : REAL(pipeline_needs)(plan, index);
}

WRAP(enum verdict, verdict_after, const struct policy *policy, const struct attempt_end *end)
{
    struct attempt_end seen = *end;

    seen.warned = seen.warned && planted != WARNING_IS_FORGOTTEN;
    return planted == PREEMPTION_IS_FINAL && end->preempted ? VERDICT_FAILED
                                                            : REAL(verdict_after)(policy, &seen);
}

WRAP(bool, journal_cancels, const struct journal *journal, long after_round, long index)
{
    return planted != CANCEL_IS_UNSEEN && REAL(journal_cancels)(journal, after_round, index);
}

WRAP(void, run_settle, struct run *run, const struct job_status *status, double now)
{
    if (planted != JOBS_ARE_NOT_ASKED_ABOUT)
        REAL(run_settle)(run, status, now);
}
