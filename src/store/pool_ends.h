/*
 * Which of the runs for workers are known to have ended, so that no node need read the records of
 * those that others took. It is a cache: anyone replaces it with what it said and what they know,
 * and what a race loses is added again.
 */
#pragma once

#include "core/journal.h"
#include "core/plan.h"

struct pool_ends {
    long entries; /* Of the journal, as its writer knew that. */
    struct ranges completed;
    struct ranges failed;
};

#define AUTO_POOL_ENDS CLEANUP(pool_ends_free) struct pool_ends

/* Empty if there is none. */
struct pool_ends pool_ends_read(const struct plan *plan);
void pool_ends_publish(const struct plan *plan, const struct pool_ends *ends);
/* Whether its word on a run still holds. A later entry may have resumed the run. */
bool pool_ends_stand(const struct pool_ends *ends, const struct journal *journal, long index);
void pool_ends_free(struct pool_ends *ends);
