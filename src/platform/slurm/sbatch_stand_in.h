/*
 * Under Slurm a script's `sbatch` is stint, which makes a submission of the script itself the next
 * link of its run, and passes every other call on. This puts it in the way, and takes it out again.
 */
#pragma once

#include "store/assignment.h"

/* "SUBMISSION ROUND RUN HOME" of the script that is running. Empty, it turns the stand-in off. */
#define CHAIN_VARIABLE "STINT_CHAIN"
/* The real one, where the script has called it by its path. */
#define CALLED_VARIABLE "STINT_CALLED_SBATCH"

/* Once for each kept binary, beside it. */
int sbatch_stand_in_install(const char *program, struct error *err);
void sbatch_stand_in_enable(struct strvec *env, const struct assignment *run);
/* From this process's own environment, which is about to become that of another job. */
void sbatch_stand_in_disable(void);
