#include "local/backend.h"
#include "slurm/backend.h"
#include "slurm/enclosing.h"
#include "worker/backend.h"

const struct backend *const backends[] = {&local_backend, &slurm_backend, &enclosing_backend,
                                          &workers_backend, NULL};
