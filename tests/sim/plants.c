/* Bugs that can be switched on, to show that the simulator's checks can fail. */
#include "model/admission.h"
#include "supervise/succession.h"
#include "world.h"

enum plant {
    NOTHING,
    NO_LEASE,
    NO_GUARD,
    ADMITS_ALL,
    WARNING_IS_FORGOTTEN,
    CANCEL_IS_UNSEEN,
    JOBS_ARE_NOT_ASKED_ABOUT,
    PREEMPTION_IS_FINAL,
};

const char *const plant_names[] = {"",
                                   "no-lease",
                                   "no-guard",
                                   "admits-all",
                                   "warning-is-forgotten",
                                   "cancel-is-unseen",
                                   "jobs-are-not-asked-about",
                                   "preemption-is-final",
                                   NULL};
int planted;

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

WRAP(enum admission, admission_for, const struct journal *journal, long index, long round,
     const char *job_id, const struct attempt *last)
{
    enum admission admission = REAL(admission_for)(journal, index, round, job_id, last);

    return planted == ADMITS_ALL && admission == ADMIT_NO_DUPLICATE ? ADMIT_START : admission;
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
