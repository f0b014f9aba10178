/*
 * Keeping submissions up to date for as long as someone looks at them. The records are read often;
 * A scheduler is asked ever more rarely, since sites ban polling. Times are on the steady clock.
 */
#pragma once

#include "jobs/dispatch.h"
#include "store/submission.h"

struct pace {
    struct scheduler_cache *answers;
    double began;
    double query_at;
    double saved_at;
    bool has_asked;
};

/* For submissions that have just been reconciled. */
struct pace pace_begin(struct scheduler_cache *answers);
/* Something is about to change, so the next refresh asks, and the backing off starts again. */
void pace_hurry(struct pace *pace);
/* One query at most serves them all. */
int pace_refresh(struct pace *pace, struct submission *const *subs, size_t count,
                 struct error *err);
