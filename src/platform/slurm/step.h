/*
 * The srun calls that put one process of stint's on each of a job's nodes. That process gets all
 * that the job holds there, whatever the job's tasks and the user's defaults for srun are.
 */
#pragma once

#include "core/settings.h"

#define STEP_ROLE "internal-step"

enum step_claim {
    /*
     * The step is the job's work. Slurm picks the GPUs of a step that overlaps in two passes, which
     * can choose the same ones twice; once every core is taken, the first pass chooses none.
     */
    STEP_TAKES_JOB,
    STEP_BESIDE, /* It shares with whatever else runs. */
};

/* "srun" and its options, for `nodes` nodes of the job that was asked for with `settings`. */
void slurm_step_words(const json_t *settings, long nodes, enum step_claim claim,
                      struct strvec *argv);
/* Ours, with what would change such a step put aside for the program. */
void slurm_step_environment(struct strvec *env);
/* Becomes the command in `argv`, in that environment. For a step that salloc starts. */
int slurm_step_main(const char *const *argv);
