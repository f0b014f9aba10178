/*
 * The workers of a submission, numbered in the order in which they were hired. Anyone may hire one,
 * by claiming the next number, so all agree on how many there are. Each file has one writer: the
 * hirer, the worker's head, or one of its nodes.
 */
#pragma once

#include "base/error.h"
#include "model/state.h"

/* How one node of a worker has been used. */
struct load {
    long slots;
    long runs;
    double seconds;
    double busy;         /* The seconds of its runs, added up. */
    const char *trouble; /* Why it could not start some run. */
};

/* One event, or all of a worker's. Times are Unix seconds. */
struct member {
    long number;
    /* From its hirer: */
    double hired;
    json_t *hirer;
    long round;       /* The latest, when it was hired or left. */
    const char *pool; /* It takes the runs whose batch names this pool. */
    long run;         /* One of them. */
    json_t *request;
    long follows; /* It is the standby of that worker, and starts only if that is lost. */
    struct job job;
    /* From its head: */
    double started;
    long earlier_runs; /* These two of the job's earlier starts. */
    long barren_starts;
    double left; /* From then on it takes no run. */
    enum ended_by ended_by;
    const char *reason;
    bool requeued; /* It is to start again. */
    bool closed;   /* It has hired whom it had to. */

    struct load load;         /* The runs, busy seconds and trouble of its nodes together. */
    double slot_seconds;      /* That they had. */
    struct job_status status; /* For those who ask a scheduler. */
    bool is_unused;           /* A standby that nothing calls for, by their answer. */
    json_t *source;
};

struct crew {
    char *records;
    char *folder;
    struct member *members;
    size_t count;
    struct strvec leases; /* Their names, as they were before the members were read. */
};

#define AUTO_CREW CLEANUP(crew_free) struct crew

/* `records` is the folder of all the submission's records. */
struct crew crew_of(const char *records);
void crew_free(struct crew *crew);
int crew_read(struct crew *crew, struct error *err);

/* 1 if `hire` is now the next member, and 0 if someone else has hired since `crew_read`. */
int crew_claim(const struct crew *crew, const struct member *hire, struct error *err);
int crew_record_answer(const struct crew *crew, long number, const struct member *event,
                       struct error *err);
/* For its head. An event with `started` undoes what an earlier start of the job recorded. */
int crew_record_life(const struct crew *crew, long number, const struct member *event,
                     struct error *err);

char *crew_path(const struct crew *crew, const char *name);
/* The worker whose node has a lease of that name; see backend/lease.h. */
long crew_lease_holder(const char *lease);
void crew_publish_load(const struct crew *crew, const char *lease, const struct load *load);
