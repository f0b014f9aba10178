/* What the leader of a worker and each of its nodes know of it. */
#pragma once

#include "exec/worker/order.h"
#include "jobs/dispatch.h"
#include "store/worker_jobs.h"

struct worker_info {
    struct order order; /* Of its pool. */
    struct worker_jobs workers;
    long number;
    char *pool;
    struct assignment sample;  /* One of the pool's runs. */
    struct assignment request; /* The job, as if it were one run. */
    struct allocation job;
};

#define AUTO_WORKER_INFO CLEANUP(worker_info_free) struct worker_info

/* `order` has the store, the plan and the journal. */
int worker_info_open(struct worker_info *self, const struct order *order, long number,
                     struct error *err);
void worker_info_free(struct worker_info *self);
/* Its runs have several nodes each, so one process hands out the nodes. */
bool worker_info_deals_in_nodes(const struct worker_info *self);
