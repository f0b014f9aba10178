/* Containers that srun starts itself, by Pyxis and Enroot. */
#pragma once

#include "plugins/container/runtime.h"

extern const struct runtime pyxis_runtime;

/* Makes `env` that of a step in such a container, if the run has one. */
void pyxis_environment(const struct assignment *run, struct strvec *env);
