/*
 * stint's first process on each node of a job. It starts a command from a private file, and makes
 * up for what Grid Engine lacks:
 *
 * - `qsub -V` shows variables to all users, cuts long ones and drops functions. The file has them.
 * - A GPU is only counted. Unless the site names a job's own, this takes some that no other has.
 * - A job ends by KILL alone. This sends TERM first, at the time limit and on `stint cancel`.
 * - Exit 99 requeues a job, and 100 leaves it in the queue for good. Neither happens by accident.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define NODE_ROLE "internal-gridengine"

/* What it tells the processes below it, on every node. */
#define JOB_FOLDER "STINT_GRID_FOLDER" /* Holds the job's log. */
#define JOB_HOSTS "STINT_GRID_HOSTS"
#define JOB_START "STINT_GRID_START"
#define JOB_END "STINT_GRID_END" /* 0 without a limit. */
#define JOB_TIME "STINT_GRID_TIME"
#define JOB_GPUS "STINT_GRID_GPUS" /* For each node. */
#define JOB_GPU_RESOURCE "STINT_GRID_GPU_RESOURCE"
#define JOB_KEEPER "STINT_GRID_PID"

enum {
    REQUEUE_STATUS = 99
};

/* Its patterns match the variables that Grid Engine sets for a job. */
extern const char *const grid_variables[];

/* Adds to `env` what a new job with these settings is to know of its request. */
void node_describe_request(const json_t *settings, struct strvec *env);
/*
 * `jobs` is how many batch jobs start from the file, or 0 for one call of qrsh. The last removes
 * it. A command's first word of "" is stint, for the node's kind of CPU.
 */
int node_start_write(const char *path, const char *const *command, const struct strvec *env,
                     long jobs, struct error *err);
int node_start_main(const char *path);

/* NULL outside a job. The caller frees it. */
char *node_job_id(void);
bool node_job_is_cancelled(void);
/* Lets the job be requeued as its command exits with REQUEUE_STATUS. False if the site forbids it.
 */
bool node_allow_requeue(void);
