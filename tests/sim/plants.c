/* Bugs that can be switched on, to show that the simulator's checks can fail. */
#include "core/admission.h"
#include "core/pipeline.h"
#include "exec/supervise/succession.h"
#include "exec/worker/pool.h"
#include "exec/worker/reconcile.h"
#include "jobs/lease.h"
#include "jobs/packing.h"
#include "store/submission.h"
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
    NO_WORKER_LEASE,
    WORKER_HAS_NO_SUCCESSOR,
    ONE_WORKER_TOO_MANY,
    LOOKING_SUBMITS,
    EXIT_IS_UNSEEN,
    FAILURE_IS_FORGOTTEN,
    HOLD_IS_UNSEEN,
    UPDATE_IS_UNSEEN,
    STUDY_FORGETS_RUNGS,
    BEST_IS_STOPPED,
    POINT_IS_REDRAWN,
    LINK_IS_UNSEEN,
    LIMIT_IS_FINAL,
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
                                   "no-worker-lease",
                                   "worker-has-no-successor",
                                   "one-worker-too-many",
                                   "looking-submits",
                                   "exit-is-unseen",
                                   "failure-is-forgotten",
                                   "hold-is-unseen",
                                   "update-is-unseen",
                                   "study-forgets-rungs",
                                   "best-is-stopped",
                                   "point-is-redrawn",
                                   "link-is-unseen",
                                   "limit-is-final",
                                   NULL};
int planted;

/* So that no time is spent on stories in which it does not even come into play. */
bool plant_may_show(void)
{
    const struct scene *scene = &world->scene;

    switch (planted) {
    case NO_LEASE:
    case NO_GUARD:
    case PREEMPTION_IS_FINAL:
        return scene->on_cluster && !scene->workers;
    case NEEDS_ARE_IGNORED:
        return scene->has_two_stages;
    case NO_FENCE:
        return scene->spare_nodes && scene->nodes > 1;
    case NO_WORKER_LEASE:
        return scene->workers && scene->nodes == 1;
    case WORKER_HAS_NO_SUCCESSOR:
    case ONE_WORKER_TOO_MANY:
    case LOOKING_SUBMITS:
    case FAILURE_IS_FORGOTTEN:
    case HOLD_IS_UNSEEN:
        return scene->workers;
    case STUDY_FORGETS_RUNGS:
    case BEST_IS_STOPPED:
    case POINT_IS_REDRAWN:
        return scene->is_search;
    case LINK_IS_UNSEEN:
        return scene->link_seconds;
    case LIMIT_IS_FINAL:
        return scene->limit && scene->resumable;
    default:
        return true;
    }
}

bool fence_is_planted_out(void)
{
    return planted == NO_FENCE;
}

/* A successor starts at once. */
WRAP(bool, succession_await, struct supervisor *self)
{
    return planted == NO_LEASE || REAL(succession_await)(self);
}

WRAP(int, lease_guard, const struct allocation *allocation, struct lease lease,
     int (*work)(void *context), void *context)
{
    bool is_out =
        lease.run ? planted == NO_GUARD || planted == NO_LEASE : planted == NO_WORKER_LEASE;

    return is_out ? work(context) : REAL(lease_guard)(allocation, lease, work, context);
}

WRAP(struct ranges, pipeline_needs, const struct plan *plan, long index)
{
    return planted == NEEDS_ARE_IGNORED ? (struct ranges){0} : REAL(pipeline_needs)(plan, index);
}

WRAP(enum verdict, verdict_after, const struct policy *policy, const struct attempt_end *end)
{
    struct attempt_end seen = *end;

    seen.warned = seen.warned && planted != WARNING_IS_FORGOTTEN;
    seen.asked = seen.asked || (planted == EXIT_IS_UNSEEN && end->attempts < 2);
    seen.linked = seen.linked && planted != LINK_IS_UNSEEN;
    if (planted == LIMIT_IS_FINAL && (end->time_limit || end->warned) && end->attempts > 1)
        return VERDICT_TIMEOUT;
    return planted == PREEMPTION_IS_FINAL && end->preempted ? VERDICT_FAILED
                                                            : REAL(verdict_after)(policy, &seen);
}

WRAP(bool, journal_cancels, const struct journal *journal, long after_round, long index)
{
    return planted != CANCEL_IS_UNSEEN && REAL(journal_cancels)(journal, after_round, index);
}

WRAP(void, run_status, struct run *run, const struct job_status *job, double now)
{
    REAL(run_status)(run, planted == JOBS_ARE_NOT_ASKED_ABOUT ? NULL : job, now);
}

WRAP(enum dispatch_result, reconcile, struct reconciler *self, struct error *err)
{
    return planted == WORKER_HAS_NO_SUCCESSOR && self->job ? DISPATCH_SENT
                                                           : REAL(reconcile)(self, err);
}

WRAP(struct packing, packing_of, const json_t *settings)
{
    struct packing packing = REAL(packing_of)(settings);

    packing.workers += planted == ONE_WORKER_TOO_MANY;
    return packing;
}

WRAP(void, submission_observe, struct submission *sub, struct scheduler_cache *answers)
{
    if (planted == LOOKING_SUBMITS && world->scene.workers)
        reconcile_submission(answers, sub->plan.id, &(struct error){0});
    REAL(submission_observe)(sub, answers);
}

WRAP(enum admission, admission_for, const struct journal *journal, long index, long round,
     const char *job_id, const struct attempt *last)
{
    return planted == FAILURE_IS_FORGOTTEN && last && last->verdict == VERDICT_FAILED
               ? ADMIT_START
               : REAL(admission_for)(journal, index, round, job_id, last);
}

WRAP(enum pool_status, pool_status_of, const struct order *order, long index)
{
    enum pool_status status = REAL(pool_status_of)(order, index);

    return planted == FAILURE_IS_FORGOTTEN && world->runs[index].shown == STATE_FAILED ? POOL_FREE
                                                                                       : status;
}

WRAP(bool, journal_holds, const struct journal *journal, long index)
{
    return (planted != HOLD_IS_UNSEEN || self_process->steers) &&
           REAL(journal_holds)(journal, index);
}

WRAP(void, journal_apply_overrides, const struct journal *journal, long round, long index,
     json_t *settings)
{
    REAL(journal_apply_overrides)(journal, round, index, settings);
    if (planted == UPDATE_IS_UNSEEN)
        json_object_del(settings, "mem");
}

WRAP(bool, rung_lets_pass, double loss, const double *others, size_t count)
{
    return REAL(rung_lets_pass)(planted == BEST_IS_STOPPED ? 1e9 : loss, others,
                                planted == STUDY_FORGETS_RUNGS ? 0 : count);
}

WRAP(json_t *, plan_run_params, const struct plan *plan, long index)
{
    json_t *params = REAL(plan_run_params)(plan, index);

    if (planted == POINT_IS_REDRAWN && json_object_get(params, "rate"))
        json_set_double(params, "rate", (double)draw(1000) / 1000);
    return params;
}
