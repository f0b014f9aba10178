/* The user's jobs: what has become of them, and ending them. An id is 7, or 7[3] in an array. */
#pragma once

#include "jobs/dispatch.h"

#define TOKEN_VARIABLE "STINT_JOB_TOKEN"

/* Of a job's record. One that is absent has ended. */
bool pbs_job_waits(const json_t *record);
bool pbs_job_has_ended(const json_t *record);
/* Somebody has used qdel on it. */
bool pbs_job_is_deleted(const json_t *record);
/* 7[] for an element. The caller frees it. */
char *pbs_whole_id(const char *job_id);

void pbs_query(struct scheduler_cache *answers, const struct job_ref *refs,
               struct job_status *statuses, size_t count);
int pbs_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
               bool whole, struct error *err);
