/* Under `pass_as: wandb`, the files from which a program reads its parameters. */
#pragma once

#include "store/assignment.h"

/*
 * Writes them among the run's records, and tells the client of Weights & Biases in `env`.
 * `settings` are those of the command that is about to start.
 */
int wandb_files_offer(const struct assignment *run, const json_t *settings, struct strvec *env,
                      struct error *err);
/* Where that puts the one for ${args_json_file}; NULL if there is none. The caller frees it. */
char *wandb_json_path(const struct assignment *run, const json_t *settings);
