/* A place to run: how jobs are sent there and asked about, and what a worker finds inside one. */
#pragma once

#include "core/state.h"
#include "jobs/allocation.h"
#include "jobs/slots.h"
#include "store/delivery.h"

/* What one command has learned from the schedulers, so that it asks each thing once. */
struct scheduler_cache {
    const struct store *store;
    const struct delivery *delivery; /* NULL unless the command came over SSH. */
    json_t *site;                    /* The cluster's limits. */
    bool site_is_fresh;
    void *jobs; /* The last answer about them, as the backend keeps it. */
    void (*free_jobs)(void *jobs);
    double asked_at;
    struct strvec gpus; /* This machine's. */
    bool has_gpus;
    bool is_on_cluster; /* The jobs asked about are on the one that the commands reach. */
    bool in_foreground; /* This process will carry the local run itself, with no queue. */
};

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
    long submission;
    long count;           /* Runs; more than one make an array. */
    const char *elements; /* Their numbers in the array; NULL to count from 0. */
    long throttle;        /* 0 for none. */
    /* Jobs that must have ended first. Where one of `needs` fails, this job may as well go. */
    const struct strvec *needs;
    const struct strvec *after;
    bool is_successor; /* What the first job was to wait for is past. */
    bool is_reserve;   /* It may never be needed, so it sends no mail until a hand-over. */
};

typedef int job_recorder(const struct job *job, void *context, struct error *err);

struct backend {
    const char *name;
    /* A job has an id, holds one run, and can wait for others. Otherwise it is one process here. */
    bool is_cluster;
    /* Its calls make pools, whose workers wait for what a run needs by themselves. */
    bool has_pools;
    /* What it lacks, and client/submit/round.c makes up for. Without arrays, `largest_batch`
     * gives 1. */
    bool lacks_dependencies;
    bool lacks_sparse_arrays; /* An array's elements are one unbroken range. */

    /* From outside a job, and from inside where the site allows that; see jobs/job.h. */
    /* It gives `record` the job that now exists: its id, or for a local one its process. */
    enum dispatch_result (*submit)(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                   job_recorder *record, void *context, struct error *err);
    /* Finds each job by its id, or else by its token, and names it. It changes nothing. */
    void (*query)(struct scheduler_cache *answers, const struct job_ref *refs,
                  struct job_status *statuses, size_t count);
    int (*cancel)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  bool whole, struct error *err);
    /* Refuses a request that can never start. */
    int (*check)(struct scheduler_cache *answers, const json_t *settings, struct error *err);

    /*
     * The rest of these may be NULL. A call takes up to `largest_batch` runs whose `request` words
     * are equal.
     */
    void (*request)(const json_t *settings, struct strvec *words);
    long (*largest_batch)(const struct scheduler_cache *answers);
    /* As far as its nodes go: a limit on the number of jobs does not count. */
    bool (*could_start)(struct scheduler_cache *answers, const json_t *settings);
    /* The longest time limit that the site gives such a job; 0 for none. */
    long (*longest_time)(const struct scheduler_cache *answers, const json_t *settings);
    /* Adds to the record that precedes the call, and gives the call in words. */
    char *(*describe)(struct scheduler_cache *answers, const struct dispatch *dispatch,
                      struct batch *batch);
    /* Requeues a job that a query has found abandoned, or else ends it. */
    void (*rescue)(const char *job_id);
    const char *hold_option; /* Of the submit command: the job begins held. */
    /* For jobs that wait. These three are NULL where the journal alone steers a run. */
    int (*hold)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                bool held, struct error *err);
    bool (*can_update)(const struct job_ref *refs, size_t count, const char *setting,
                       const json_t *value);
    /* Of `changes` it takes those that it can. */
    int (*update)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  const json_t *changes, struct error *err);

    /* Inside a job. Which element of its array it is, or -1; NULL where there are no arrays. */
    long (*own_element)(void);
    /* NULL where the whole job is the one slot of one run. */
    struct slots *(*open_slots)(const struct store *store, long submission, struct error *err);
    int (*open_allocation)(struct allocation *self, struct assignment *run,
                           const struct journal *journal, const struct grant *grant,
                           struct error *err);
    /*
     * These two are NULL where no job is a worker's. The first is as `step` of an allocation, for
     * the worker's own processes. The second opens the part of its job that `grant` names.
     */
    void (*worker_step)(const struct assignment *request, struct strvec *argv, struct strvec *env);
    int (*open_slot)(struct allocation *self, struct assignment *run, const struct grant *grant,
                     struct error *err);
};

const struct backend *backend_named(const char *name);
/* The one that takes such a run: that of workers if it is packed, else the one beneath. */
const struct backend *backend_of(const json_t *settings);
/* The one that starts its jobs. */
const struct backend *backend_beneath(const json_t *settings);
