#pragma once

/* Why a job waits, from Slurm's code for it. `reason` may be NULL. The caller frees the result. */
char *slurm_reason_in_words(const char *reason);
