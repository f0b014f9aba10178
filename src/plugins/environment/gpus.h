/* The variables by which each maker's library is told its GPUs. */
#pragma once

#include "base/strvec.h"

extern const char *const gpu_variables[];

/* The list that decides what a program in `env` sees, or NULL. */
const char *gpus_visible(const struct strvec *env);
/* `ids` are some of that list, or without one of the machine's own, in the order of its bus. */
void gpus_assign(struct strvec *env, const char *ids);
/*
 * `env` shows the GPUs in the list `all`, though perhaps by other numbers. Leaves it with those of
 * them that are in `some`.
 */
void gpus_narrow(struct strvec *env, const char *all, const char *some);

/* Adds the folder in /sys of each AMD GPU that we may use, in ROCm's order. */
void gpus_of_amd(struct strvec *folders);
