/*
 * Keeping a submission supplied with workers. Whoever queues runs or sees a worker go does this:
 * counts the runs that could start and the workers that there are, and submits the difference.
 */
#pragma once

#include "exec/worker/source.h"
#include "jobs/presence.h"

#define LEADER_ROLE "internal-worker"

struct reconciler {
    const struct order *order; /* Of every pool. */
    struct run_source *source; /* Of that order. It remembers the runs that have completed. */
    struct scheduler_cache *answers;
    const struct allocation *job; /* The caller's, if it is a worker. */
    long leaver;                  /* Its number, if it is leaving. */
    bool announces;
    struct ranges submitted; /* By the call that is under way. */

    /* The outcome: */
    long present;            /* Workers, the new ones too. */
    bool own_pool_is_served; /* The leaver's has a new worker, or needs none. */
};

/* DISPATCH_SENT, or the first refusal. */
enum dispatch_result reconcile(struct reconciler *self, struct error *err);
/* The same for whoever has just queued runs. It fails only if there is then no worker. */
enum dispatch_result reconcile_submission(struct scheduler_cache *answers, long id,
                                          struct error *err);
/*
 * Submits a copy of the caller, who is worker `number`, that waits for its job to end. So there is
 * someone to carry on even if every worker is lost at once.
 */
void reconciler_add_standby(struct reconciler *self, struct worker_jobs *workers, long number);
/* What a job for that worker would ask for now, with the nodes that it is to stay off. */
json_t *reconciler_request(const struct reconciler *self, const struct worker_job *worker);
/* Whether a run waits that could start. It asks no scheduler. */
bool reconciler_finds_work(struct reconciler *self);
/* The latest entry of the journal that queues runs. */
long latest_round(const struct journal *journal);
