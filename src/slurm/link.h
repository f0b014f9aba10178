/* The job that a script's submission of itself becomes. */
#pragma once

#include "backend/job.h"

/* Sends `run`, with its next link's settings, as a job that waits for `parent`. NULL if refused. */
char *slurm_submit_link(const struct assignment *run, const char *program, const struct job *parent,
                        job_recorder *record, void *context, struct error *err);
/* Reads from that link's --dependency how the parent's job must end for it to start. */
void slurm_link_conditions(const struct assignment *run, const struct attempt_facts *parent,
                           struct resubmission *made);
/* By the job's own log, which says so before the script gets its TERM. */
bool slurm_job_was_cancelled(const struct assignment *run, const struct attempt_facts *attempt);
