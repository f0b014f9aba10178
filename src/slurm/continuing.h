/* What a job asks of Slurm so that its run's next job starts soon, with all that goes with it. */
#pragma once

#include "backend/backend.h"

/* Each is the member of `struct scheduler` that has its name. */
enum requeue_result slurm_requeue(const struct allocation *self);
void slurm_hasten(const struct allocation *self, double wind_down);
void slurm_steer(const char *job_id, const struct next_nodes *nodes);
bool slurm_fence(const struct allocation *self, long attempt);
bool slurm_waiting_pays(void);
enum dispatch_result slurm_submit_successor(const struct allocation *self,
                                            const struct assignment *run, const char *token,
                                            const char *avoided, char **job_id, struct error *err);
char *slurm_queue_reserve(const struct allocation *self, const struct assignment *run,
                          const char *token);
bool slurm_is_waiting(const char *job_id);
void slurm_pass_on(const struct allocation *self, const char *successor);
void slurm_repoint(const char *job_id, const char *old, const char *successor);

/* In a job's comment, before the number of the last attempt that is over. */
#define FENCE_MARK " stint-over="

/* Empty if there was no answer. */
json_t *slurm_job_fields(const char *job_id);
/* A list of dependencies as Slurm shows it, with `successor` for `old`; NULL if that is not there.
 */
char *slurm_replace_dependency(const char *shown, const char *old, const char *successor);
