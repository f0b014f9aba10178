/* Slurm as seen from inside a batch job. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "model/settings.h"
#include "model/verdict.h"

/*
 * "123", or "123_4" in an array: the bare id of one element can mean all of them. NULL outside a
 * job.
 */
char *slurm_own_job_id(void);

/* Plain data, so that it can come back from a child through a pipe. */
struct job_probe {
    bool answered;
    bool over;      /* Slurm is ending this job, or has. */
    bool requeued;  /* And will start it again. */
    bool preempted; /* Also during the grace time. */
    bool timed_out;
    double start;
    double end; /* 0 without a limit. */
};

struct job_probe slurm_probe(const char *job_id, double timeout);
/* From a line of `scontrol -o show job`, for a job that had been restarted `restarts` times. */
struct job_probe slurm_probe_parse(const char *line, long restarts);

/*
 * Why Slurm ended the job, from the first such line in its log after `offset`. Nothing else tells a
 * scancel from a requeue once both have happened. ENDED_NOT_YET if there is no such line.
 */
enum ended_by slurm_log_cause(const char *log, off_t offset);
bool slurm_log_shows_oom(const char *log, off_t offset);

enum requeue_result {
    REQUEUE_DONE,
    REQUEUE_REFUSED,
    REQUEUE_UNCLEAR
};

enum requeue_result slurm_requeue(const char *job_id, struct error *err);
void slurm_cancel_job(const char *job_id);
/* Works only once the job has been requeued, and replaces its list. */
void slurm_exclude_nodes(const char *job_id, const char *hosts);

/*
 * This user's jobs as [{id, session, name, comment, command}], where the process session is the one
 * that submitted it. NULL if Slurm does not answer.
 */
json_t *slurm_jobs_submitted_since(double since);

/* Makes what `job_id` waits for name `successor` in place of `old`. */
void slurm_repoint(const char *job_id, const char *old, const char *successor);

/* The words that run a command once on each node, with all that the job holds there. */
void slurm_step_words(const struct shape *shape, struct strvec *argv);
/* The environment for such a step, less the user's defaults that would change it. */
void slurm_step_environment(struct strvec *env);
/* By starting a step there, which works long before Slurm gives the node up. */
bool slurm_node_answers(const char *host);
bool slurm_node_is_down(const char *host);
