/* How full a submission's workers were: the share of their slots' time that runs took. */
#pragma once

#include "core/plan.h"

/* Adds `workers` and `workers_full` to a submission's description; null where it has had none. */
void worker_use_describe(json_t *object, long id, const json_t *head);
/* "3 workers, 94% full", or NULL. The caller frees it. */
char *worker_use_summary(const struct plan *plan);
/* The lines of `show`: that, and one for each worker. */
void worker_use_print(const struct plan *plan);
