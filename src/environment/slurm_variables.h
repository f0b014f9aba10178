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
void slurm_variables_for_command(struct strvec *env, const struct assignment *run);
void slurm_variables_for_rank(struct strvec *env, const struct assignment *run, long node,
                              long local_rank);
void slurm_variables_for_script(struct strvec *env, const struct assignment *run, long attempt);
