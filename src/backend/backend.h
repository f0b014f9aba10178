/* What the login side needs from a scheduler. A backend gets the supervisor's command as data. */
#pragma once

#include "model/state.h"
#include "store/store.h"

struct slurm_queue;

/* What one command has learned from the schedulers, so that it asks each thing once. */
struct scheduler_cache {
    const struct store *store;
    json_t *site; /* Slurm's limits. */
    bool site_is_fresh;
    struct slurm_queue *queue;
    double asked_at;    /* For that queue. */
    struct strvec gpus; /* This machine's. */
    bool has_gpus;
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
    long count;                 /* Runs; more than one make an array. */
    const char *elements;       /* The numbers that a script's --array gives them, or NULL. */
    long throttle;              /* 0 for none. */
    const struct strvec *needs; /* Jobs that must have succeeded; if one does not, this job goes. */
    const struct strvec *after; /* Jobs that must have ended first. */
};

enum dispatch_result {
    DISPATCH_SENT,
    DISPATCH_FULL, /* A limit on the number of jobs; fewer may fit. */
    DISPATCH_REFUSED,
    DISPATCH_UNCLEAR, /* The job may exist. */
};

/* Takes the facts of a job that now exists: job_id, and for a local one its process. */
typedef int dispatch_recorder(json_t *facts, void *context, struct error *err);

struct backend {
    const char *name;
    /* Refuses a request that can never start. */
    int (*check)(struct scheduler_cache *answers, const json_t *settings, struct error *err);
    /*
     * These three are NULL where one call takes any number and mix of runs. Otherwise a call takes
     * up to `largest_batch` runs whose `request` words are equal.
     */
    void (*request)(const json_t *settings, struct strvec *words);
    long (*largest_batch)(const struct scheduler_cache *answers);
    bool (*could_start)(const json_t *settings);
    /* Adds to the record that precedes the call: the cluster, the command line. */
    void (*describe)(const struct scheduler_cache *answers, const struct dispatch *dispatch,
                     json_t *facts);
    enum dispatch_result (*send)(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                 dispatch_recorder *record, void *context, struct error *err);
    void (*ask)(struct scheduler_cache *answers, const struct job_ref *refs,
                struct job_status *statuses, size_t count);
    /* With `whole`, the arrays that these jobs belong to are to go too. */
    int (*cancel)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  bool whole, struct error *err);
};

extern const struct backend local_backend;
extern const struct backend slurm_backend;

/* By the "backend" key of settings or of a job's facts. */
const struct backend *backend_of(const json_t *object);
