/* What the leader of a worker and each of its nodes know of it. */
#pragma once

#include "exec/worker/order.h"
#include "jobs/dispatch.h"
#include "store/worker_jobs.h"

struct post {
    struct order order; /* Of its pool. */
    struct worker_jobs workers;
    long number;
    char *pool;
    struct assignment sample;  /* One of the pool's runs. */
    struct assignment request; /* The job, as if it were one run. */
    struct allocation job;
};

#define AUTO_POST CLEANUP(post_free) struct post

/* `order` has the store, the plan and the journal. */
int post_open(struct post *self, const struct order *order, long number, struct error *err);
void post_free(struct post *self);
/* Its runs have several nodes each, so one process hands out the nodes. */
bool post_deals_in_nodes(const struct post *self);
