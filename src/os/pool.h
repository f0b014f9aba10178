/* Doing many small file operations side by side. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum {
    POOL_MOST_WORKERS = 32
};

/* No two calls at a time have the same `worker`, which is below `most_workers`. */
typedef void pool_task(size_t item, size_t worker, void *context);

/*
 * Calls `task` for each item below `count`, starting them in order. It begins with about a thread
 * for each CPU, which suits a local disk, and adds more while they mostly wait, as on a file
 * server.
 */
void pool_run(size_t count, size_t most_workers, pool_task *task, void *context);

typedef int pool_attempt(size_t item, void *context, struct error *err);
/* The same for work that can fail. After the first failure, which it reports, no more starts. */
int pool_try(size_t count, size_t most_workers, pool_attempt *attempt, void *context,
             struct error *err);
