/* What a job has been told to carry. */
#pragma once

#include "core/journal.h"
#include "store/store.h"

struct order {
    const struct store *store;
    struct plan *plan;
    struct journal *journal;
    /* Some runs of one round, which are this job's alone. */
    long round;
    struct ranges runs;
    /* Or those of a pool, of any round, for which workers compete. "" stands for every pool. */
    const char *pool;
};
