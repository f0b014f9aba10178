/*
 * Making, finding and ending jobs, on any platform. Every job has a record before it exists, whose
 * token also goes to the scheduler. So whatever interrupts a submitter, anyone can tell what it
 * sent.
 */
#pragma once

#include "jobs/dispatch.h"

/* One job, or one array, on its way to a scheduler. */
struct job_call {
    const struct platform *platform;
    struct dispatch dispatch; /* Its token is filled in. */
    /* Gets the job before it is sent, and again with its id, its process or its refusal. */
    job_recorder *record;
    void *context;

    char *token;
    char *job_id;
};

#define AUTO_JOB_CALL CLEANUP(job_call_free) struct job_call

const struct platform *job_platform(const struct job *job);

void job_call_free(struct job_call *call);
/* After DISPATCH_UNCLEAR the same call may be made again: it first looks for the job. */
enum dispatch_result job_submit(struct job_call *call, struct scheduler_cache *answers,
                                struct error *err);
/* The same from inside `own`, for a job in which `program` carries the run on after that. */
enum dispatch_result job_submit_next(struct job_call *call, const struct assignment *run,
                                     const char *program, const struct job *own, struct error *err);
/* Where a job with these settings goes; NULL if the platform has no name for that. */
const char *job_cluster_for(const struct scheduler_cache *answers, const json_t *settings);
/* True where the platform has no way to tell. */
bool job_could_start(struct scheduler_cache *answers, const json_t *settings);

/* Workers leave when all that is left is held, and a job that cannot be held is withdrawn. */
bool job_is_given_up_for_holds(const struct job_ref *ref);

/* The jobs may be on several platforms. A query changes nothing. */
void jobs_query(struct scheduler_cache *answers, const struct job_ref *refs,
                struct job_status *statuses, size_t count);
/* With `whole`, the arrays that these jobs belong to are to go too. */
int jobs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                bool whole, struct error *err);

/* From inside the job `own`, about another one there: by its id, or else by its token. */
struct job_status job_look_up(const struct job *own, const char *job_id, const char *token);
enum job_phase job_phase_of(const struct job *own, const char *job_id);
void job_withdraw(const struct job *own, const char *job_id);
