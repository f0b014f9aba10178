/* A sweep file of Weights & Biases as a task. What stint cannot honour is refused by name. */
#pragma once

#include "config/layer.h"

/* By its name alone. */
bool is_sweep_file(const char *path);
/*
 * `flags` are the command line's settings. Its words after -- are added to the file's command, or
 * are the command where the file has none.
 */
int wandb_sweep_read(struct layer *task, const char *path, const char *text, const json_t *flags,
                     const struct strvec *rest, struct error *err);
