/* When ranks need bindings (node/rank_bindings.h), and the srun calls that make them. */
#pragma once

#include "jobs/allocation.h"

#define BINDING_ROLE "internal-rank-binding"

int slurm_binding_main(const char *name);
int slurm_binding_steps(const struct allocation *self, const struct assignment *run,
                        enum mpi_library library, const char *name, struct binding_steps *steps,
                        struct error *err);
