/*
 * A pool is the runs whose batch names it, because they ask for the same resources. Its workers
 * share no memory and no lock: each reads a run's records, and takes it by claiming its attempt.
 */
#pragma once

#include "exec/worker/order.h"

enum pool_status {
    POOL_UNTOUCHED,
    POOL_FREE, /* It has been handed back. */
    POOL_CARRIED,
    POOL_NOT_YET, /* It is not for these workers to take. */
    POOL_COMPLETED,
    POOL_FAILED,
    POOL_GIVEN_UP /* It is taken to have failed, but no record says so. */
};

/* The batch in which the run was last queued, if that is for workers. */
const struct batch *pool_batch_of(const struct journal *journal, long index);
bool pool_has(const struct order *order, long index);
/* By its history and records. An attempt whose worker has lost its lease is closed on the way. */
enum pool_status pool_status_of(const struct order *order, long index);
/* Whether anyone has claimed it since it was queued, at the cost of one look-up. */
bool pool_was_taken(const struct order *order, long index);
/* Closes the attempt of a supervisor that was killed under `lease`, with all that it started. */
void pool_close_killed(const struct order *order, long index, const char *lease);
