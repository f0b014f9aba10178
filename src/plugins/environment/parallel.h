/*
 * How a command is seen to work in parallel, on the node where it is about to run: as one rank of
 * an MPI program, or through a launcher that starts workers of its own.
 */
#pragma once

#include "protocol/message.h"

struct parallelism {
    enum mpi_library mpi;
    char *mpi_program; /* The name of what shows it. */
    long workers;      /* That a launcher starts: 0 without one, LONG_MAX if that cannot be told. */
};

#define AUTO_PARALLELISM CLEANUP(parallelism_free) struct parallelism

struct parallelism parallelism_of(const struct strvec *command, const char *folder,
                                  const struct strvec *env);
void parallelism_free(struct parallelism *found);
