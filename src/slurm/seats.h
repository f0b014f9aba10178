/* When ranks need seats (node/seats.h), and the srun calls that make them. */
#pragma once

#include "backend/allocation.h"

#define SEAT_ROLE "internal-seat"

int slurm_seat_main(const char *name);
int slurm_seat_steps(const struct allocation *self, const struct assignment *run,
                     enum mpi_library library, const char *name, struct seat_steps *steps,
                     struct error *err);
