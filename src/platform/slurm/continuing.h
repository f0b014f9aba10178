/* What a job asks of Slurm so that its run's next job starts soon, with all that goes with it. */
#pragma once

#include "jobs/dispatch.h"

/* Each is the member of `struct platform` that has its name. */
enum requeue_result slurm_requeue(const struct allocation *self);
void slurm_hand_over(const struct allocation *self, const char *job_id,
                     const struct next_nodes *nodes);
bool slurm_fence(const struct allocation *self, long attempt);
bool slurm_waiting_pays(void);

/* For a job that waits, or has just been requeued. */
void slurm_steer(const char *job_id, const struct next_nodes *nodes);
/* A copy without the hold, the dependencies and the start time of the run's first job. */
json_t *slurm_without_conditions(const json_t *settings);
void slurm_mute(const char *job_id);

/* In a job's comment, before the number of the last attempt that is over. */
#define FENCE_MARK " stint-over="

/* Empty if there was no answer. */
json_t *slurm_job_fields(const char *job_id);
/* A list of dependencies as Slurm shows it, with `successor` for `old`; NULL if that is not there.
 */
char *slurm_replace_dependency(const char *shown, const char *old, const char *successor);
