#include "local/backend.h"
#include "slurm/backend.h"

const struct backend *const backends[] = {&local_backend, &slurm_backend, NULL};
