/* Dividing a round's runs among calls to the scheduler. */
#pragma once

#include "jobs/dispatch.h"
#include "store/submission.h"

/* Runs that may go in one call, or in several if there are too many. */
struct group {
    json_t *settings;
    struct ranges runs;
    struct ranges needs; /* On a cluster, the runs that all of these wait for. */
    size_t stage;
};

/* New resources, and the runs that they are for. */
struct overrides {
    json_t *settings;
    struct ranges runs;
};

struct groups {
    struct group *items;
    size_t count;
};

#define AUTO_GROUPS CLEANUP(groups_free) struct groups

void groups_free(struct groups *groups);
/* Checks each request with its backend, and makes a group a call. `overrides` may be NULL. */
int groups_make(struct groups *groups, const struct submission *sub, const struct ranges *runs,
                const struct overrides *overrides, struct scheduler_cache *answers,
                struct error *err);
/*
 * A run's number in its array: the script's, or else its own, which starts again from 1 beyond the
 * largest that the site allows. -1 where there are no arrays.
 */
long run_element(const struct plan *plan, const json_t *settings,
                 const struct scheduler_cache *answers, long index);
