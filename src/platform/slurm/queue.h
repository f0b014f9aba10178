/* The user's jobs, as one call of squeue or sacct lists them. */
#pragma once

#include "core/state.h"

struct slurm_queue;

/* Never NULL: a query that failed gives a queue in which every job is JOB_UNKNOWN. */
struct slurm_queue *slurm_queue_read(uid_t owner);
/* What accounting remembers of these jobs; nothing, where there is no accounting. */
struct slurm_queue *slurm_queue_read_accounting(const struct strvec *job_ids);
struct slurm_queue *slurm_queue_parse(const char *text, bool from_accounting);
void slurm_queue_free(struct slurm_queue *queue);

/* The id of the job or array whose comment holds `token`, or NULL. The caller frees it. */
char *slurm_queue_find_token(const struct slurm_queue *queue, const char *token);
/* `job_id` is "123" or "123_4". */
struct job_status slurm_queue_status(const struct slurm_queue *queue, const char *job_id);
bool slurm_queue_has_array_of(const struct slurm_queue *queue, const char *job_id);
/* Has the id gone to a job that is not stint's, as after a controller has lost its state? */
bool slurm_queue_is_foreign(const struct slurm_queue *queue, const char *job_id);
