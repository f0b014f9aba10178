/*
 * The workers of a submission, numbered in the order in which they were submitted. Anyone may
 * submit one, by claiming the next number, so all agree on how many there are. Each file has one
 * writer: the submitter, the worker's leader, or one of its nodes.
 */
#pragma once

#include "base/error.h"
#include "core/state.h"

/* How one node of a worker has been used. */
struct load {
    long slots;
    long runs;
    double seconds;
    double busy;         /* The seconds of its runs, added up. */
    const char *trouble; /* Why it could not start some run. */
};

/* One event, or all of a worker's. Times are Unix seconds. */
struct worker_job {
    long number;
    /* From its submitter: */
    double submitted;
    json_t *submitter;
    long round;       /* The latest, when it was submitted or left. */
    const char *pool; /* It takes the runs whose batch names this pool. */
    long run;         /* One of them. */
    json_t *request;
    long follows; /* It is the standby of that worker, and starts only if that is lost. */
    struct job job;
    /* From its leader: */
    double started;
    long earlier_runs; /* These two of the job's earlier starts. */
    long failed_starts;
    double left; /* From then on it takes no run. */
    enum ended_by ended_by;
    const char *reason;
    bool requeued; /* It is to start again. */
    bool closed;   /* It has submitted what it had to. */

    struct load load;         /* The runs, busy seconds and trouble of its nodes together. */
    double slot_seconds;      /* That they had. */
    struct job_status status; /* For those who ask a scheduler. */
    bool is_unused;           /* A standby that nothing calls for, by their answer. */
    json_t *source;
};

struct worker_jobs {
    char *records;
    char *folder;
    struct worker_job *items;
    size_t count;
    struct strvec leases; /* Their names, as they were before the workers were read. */
};

#define AUTO_WORKER_JOBS CLEANUP(worker_jobs_free) struct worker_jobs

/* `records` is the folder of all the submission's records. */
struct worker_jobs worker_jobs_of(const char *records);
void worker_jobs_free(struct worker_jobs *workers);
int worker_jobs_read(struct worker_jobs *workers, struct error *err);

/* 1 if `worker` now has the next number, and 0 if someone else was first. */
int worker_jobs_claim(const struct worker_jobs *workers, const struct worker_job *worker,
                      struct error *err);
int worker_record_answer(const struct worker_jobs *workers, long number,
                         const struct worker_job *event, struct error *err);
/* For its leader. An event with `started` undoes what an earlier start of the job recorded. */
int worker_record_life(const struct worker_jobs *workers, long number,
                       const struct worker_job *event, struct error *err);

char *worker_jobs_path(const struct worker_jobs *workers, const char *name);
/* The worker whose node has a lease of that name; see jobs/lease.h. */
long worker_of_lease(const char *lease);
void worker_publish_load(const struct worker_jobs *workers, const char *lease,
                         const struct load *load);
