/* Slurm from outside a job: the members of `struct platform` that have these names. */
#pragma once

#include "jobs/dispatch.h"

int slurm_check(struct scheduler_cache *answers, const json_t *settings, struct error *err);
bool slurm_could_start(struct scheduler_cache *answers, const json_t *settings);
const char *slurm_cluster_name(const struct scheduler_cache *answers);
long slurm_most_nodes(const struct scheduler_cache *answers);
long slurm_largest_batch(const struct scheduler_cache *answers);
char *slurm_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                     struct batch *batch);
enum dispatch_result slurm_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                  job_recorder *record, void *context, struct error *err);
void slurm_query(struct scheduler_cache *answers, const struct job_ref *refs,
                 struct job_status *statuses, size_t count);
int slurm_hold(struct scheduler_cache *answers, const struct job_ref *refs, size_t count, bool held,
               struct error *err);
bool slurm_can_update_jobs(const struct job_ref *refs, size_t count, const char *setting,
                           const json_t *value);
int slurm_update(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 const json_t *changes, struct error *err);
int slurm_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 bool whole, struct error *err);
