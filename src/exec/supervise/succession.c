#include "exec/supervise/succession.h"

#include <math.h>

#include "base/text.h"
#include "jobs/lease.h"
#include "os/clock.h"
#include "os/survivors.h"
#include "store/records.h"
#include "store/worker_jobs.h"

enum {
    LOOK_SECONDS = 5
};

bool succession_is_in_doubt(const struct supervisor *self)
{
    const struct attempts *attempts = &self->attempts;
    AUTO_FACTS facts =
        attempt_facts(attempts->count > 1 ? &attempts->items[attempts->count - 2] : NULL);

    return attempt_may_linger(&facts);
}

static bool pause_unless_stopped(struct supervisor *self, double seconds)
{
    supervisor_pause(self, seconds);
    return self->terminated_at == 0 && !supervisor_is_cancelled(self);
}

bool succession_await(struct supervisor *self)
{
    const struct assignment *run = self->run;
    double until = 0;

    if (!succession_is_in_doubt(self))
        return true;
    AUTO_FREE char *records = records_folder(run->plan, 0);
    AUTO_WORKER_JOBS workers = worker_jobs_of(records);
    survivors_end(run->records, attempts_last(&self->attempts)->number - 1, INFINITY);
    for (size_t i = self->attempts.count - 1; i-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        if (!attempt_may_linger(&facts))
            break;
        /* Whoever has given it a verdict has also said whether its worker's node is in doubt. */
        const char *lease = facts.lease ?: facts.verdict ? NULL : facts.worker_lease;
        const char *folder = text_equal(lease, facts.worker_lease) ? workers.folder : run->records;
        while (!lease_revoke(folder, lease))
            if (!pause_unless_stopped(self, LOOK_SECONDS))
                return false;
        until = lease ? clock_steady() + LEASE_SECONDS : until;
    }
    if (until > 0)
        note("run %s: its last attempt may still be running on a node that is cut off; waiting %d "
             "s for its lease to end",
             self->run->id, LEASE_SECONDS);
    while (clock_steady() < until)
        if (!pause_unless_stopped(self, MIN(until - clock_steady(), LOOK_SECONDS)))
            return false;
    return true;
}

bool succession_is_needless(const struct supervisor *self)
{
    /* A script's exit proves nothing: it may have submitted itself again. */
    for (size_t i = self->attempts.count - 1; !self->run->shape.own_steps && i-- > 0;) {
        const struct attempt *attempt = &self->attempts.items[i];
        AUTO_FACTS facts = attempt_facts(attempt);
        if (attempt->round != self->run->round || !attempt_may_linger(&facts))
            break;
        if (attempt_finished_unseen(self->run->records, attempt->number))
            return true;
    }
    return false;
}
