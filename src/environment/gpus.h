/* The variables by which each maker's library is told its GPUs. */
#pragma once

#include "base/strvec.h"

extern const char *const gpu_variables[];

/*
 * `env` shows the GPUs in the list `all`, though perhaps by other numbers. Leaves it with those of
 * them that are in `some`.
 */
void gpus_narrow(struct strvec *env, const char *all, const char *some);
