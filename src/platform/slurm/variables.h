/*
 * The SLURM_ variables that a program sees: read, corrected, or imitated where there is no Slurm.
 */
#pragma once

#include "protocol/message.h"
#include "store/assignment.h"

/* Each is the member of `struct platform` that has its name. */
void slurm_allotment(const struct strvec *env, const struct assignment *run,
                     struct allotment *share);
void slurm_node_env(struct strvec *env, const struct assignment *run, const struct begin *begin);
void slurm_command_env(struct strvec *env, const struct assignment *run, const struct begin *begin);
void slurm_terminal_env(struct strvec *env);
void slurm_rank_env(struct strvec *env, const struct assignment *run, long node, long local_rank);

/* For a step of stint's own: renames those that are meant for the user's steps, until node_env. */
void slurm_variables_put_aside(struct strvec *env);
void slurm_variables_for_script(struct strvec *env, const struct assignment *run, long attempt);
/* Makes those of a worker's step describe one slot on this node, as if that were the job. */
void slurm_variables_for_slot(struct strvec *env, const struct assignment *run, long cpus);
