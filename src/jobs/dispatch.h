/* What goes with the calls to a platform from outside its jobs. */
#pragma once

#include "core/state.h"
#include "jobs/allocation.h"
#include "jobs/slots.h"
#include "store/delivery.h"

/* What one command has learned from the schedulers, so that it asks each thing once. */
struct scheduler_cache {
    const struct store *store;
    const struct delivery *delivery; /* NULL unless the command came over SSH. */
    json_t *site;                    /* The cluster's limits, as the platform keeps them. */
    bool site_is_fresh;
    void *jobs; /* The last answer about them, as the platform keeps it. */
    void (*free_jobs)(void *jobs);
    double asked_at;
    struct strvec gpus; /* This machine's. */
    bool has_gpus;
    long memory_tried;  /* The largest `mem_max` that the scheduler has been asked about. */
    bool is_on_cluster; /* The jobs asked about are on the one that the commands reach. */
    bool in_foreground; /* This process will carry the local run itself, with no queue. */
};

/* Whether the jobs asked about are another user's. */
static inline bool is_for_a_reader(const struct scheduler_cache *answers)
{
    return answers->store && answers->store->is_foreign;
}

#define AUTO_SCHEDULER_CACHE CLEANUP(scheduler_cache_free) struct scheduler_cache

void scheduler_cache_free(struct scheduler_cache *answers);
/* The next question about jobs is put to the scheduler anew. */
void scheduler_cache_forget_jobs(struct scheduler_cache *answers);

/* One call to a scheduler. */
struct dispatch {
    const json_t *settings;
    const char *token;
    const char *const *command;
    const char *log_folder;
    long count;           /* Runs; more than one make an array. */
    const char *elements; /* Their numbers in the array; NULL to count from 0. */
    long throttle;        /* 0 for none. */
    /* Jobs that must have ended first. Where one of `needs` fails, this job may as well go. */
    const struct strvec *needs;
    const struct strvec *after;
    const struct strvec *peers; /* Of a worker: the jobs of those that there are. */
    bool is_successor;          /* What the first job was to wait for is past. */
    bool is_reserve;            /* It may never be needed, so it sends no mail until a hand-over. */
};

/* Why a call has failed, in words. */
const char *dispatch_refusal(enum dispatch_result result, const struct error *err);
