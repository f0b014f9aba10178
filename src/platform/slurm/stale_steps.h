/* Steps that Slurm counts as running until it has given up on a dead node of theirs. */
#pragma once

#include "base/strvec.h"

/* Adds the numbers of a job's live steps, less those of standby.h. False if there was no answer. */
bool slurm_list_steps(const char *job_id, double timeout, struct strvec *numbers);
/* Only if Slurm has said so. */
bool slurm_steps_are_gone(const char *job_id);
