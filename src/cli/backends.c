#include "worker/backend.h"

#define DECLARE(name) extern const struct backend name##_backend;
#define ADDRESS_OF(name) &name##_backend,

PLATFORMS(DECLARE)

const struct backend *const backends[] = {PLATFORMS(ADDRESS_OF) & workers_backend, NULL};
