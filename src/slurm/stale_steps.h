/* Steps that Slurm counts as running until it has given up on a dead node of theirs. */
#pragma once

#include "backend/allocation.h"
#include "slurm/step.h"

/* Adds the numbers of a job's live steps, less those of standby.h. False if there was no answer. */
bool slurm_list_steps(const char *job_id, double timeout, struct strvec *numbers);
/* How the agents' step, which must follow at once, can get all that the job holds on its nodes. */
enum step_claim slurm_claim_past_stale_steps(const struct allocation *self,
                                             const struct assignment *run);
