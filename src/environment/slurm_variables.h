/*
 * The SLURM_ variables that a program sees: read, corrected, or imitated where there is no Slurm.
 */
#pragma once

#include "store/assignment.h"

/* A node's share of the run; 0 where nothing limits it. */
struct allotment {
    long cpus;
    long gpus;
    long memory;
};

/* On Slurm this is Slurm's word, since it knows the site's defaults. */
struct allotment slurm_variables_allotment(const struct strvec *env, const struct assignment *run);
/* For a step of stint's own: renames the variables that are meant for the user's steps. */
void slurm_variables_put_aside(struct strvec *env);
/* Gives those their names back. */
void slurm_variables_for_node(struct strvec *env, const struct assignment *run);
/* How many GPUs Slurm has given this step on this node; -1 if it does not say. */
long slurm_variables_step_gpus(const struct strvec *env);
void slurm_variables_for_command(struct strvec *env, const struct assignment *run);
void slurm_variables_for_terminal(struct strvec *env, const struct assignment *run);
void slurm_variables_for_rank(struct strvec *env, const struct assignment *run, long node,
                              long local_rank);
void slurm_variables_for_script(struct strvec *env, const struct assignment *run, long attempt);
/* Makes those of a worker's step describe one slot on this node, as if that were the job. */
void slurm_variables_for_slot(struct strvec *env, const struct assignment *run, long cpus);
/* The program sees a job of just the nodes that have its ranks. */
void slurm_variables_without_spares(struct strvec *env, const struct assignment *run,
                                    const char *hosts);
