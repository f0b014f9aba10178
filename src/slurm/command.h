/* Running Slurm's commands, whatever job we are inside of and whatever the user's defaults are. */
#pragma once

#include "os/spawn.h"

/* Slurm's own clients give up on a dead controller after 9 to 18 seconds. */
enum {
    SLURM_TIMEOUT = 20
};

/* Ours, less the variables of an outer job, which break the next job's srun. */
void slurm_clean_environment(struct strvec *env);
/* Times come back as Unix seconds. */
int slurm_run(const char *const *argv, double timeout, struct command_result *result,
              struct error *err);
/* The controller did not answer, so the request may or may not have been carried out. */
bool slurm_was_unreachable(const struct command_result *result);
/* The value in "Key=value Other=value", or NULL. The caller frees it. */
char *slurm_field(const char *line, const char *key);
