/* Which runs of a plan wait for which. A run has a higher number than those that it needs. */
#pragma once

#include "base/ranges.h"
#include "core/plan.h"

/* The name of its task; "" for a bare command. */
const char *stage_task(const struct stage *stage);
bool stage_follows_others(const struct stage *stage);
/* Whether `other` is among its "needs", or its "gather". */
bool stage_names(const struct stage *stage, const char *key, const struct stage *other);
/* Then it waits for those runs to end, however they do, and takes the ones that completed. */
bool stage_gathers_search(const struct stage *stage, const struct stage *other);
/* A task that says `profile: local` and `snapshot: false`, and wants no GPU: it never queues. */
bool stage_is_housekeeping(const struct stage *stage);

/* The runs that must complete before this one starts. */
struct ranges pipeline_needs(const struct plan *plan, long index);
/* Whether the run starts even if this one of those fails. */
bool pipeline_tolerates(const struct plan *plan, long index, long needed);
/* The first of them that keeps the run from ever starting, or 0. */
long pipeline_blocker(const struct plan *plan, long index,
                      bool (*has_failed)(const void *context, long needed), const void *context);
/* Those, what they need, and so on. */
struct ranges pipeline_ancestors(const struct plan *plan, long index);
/* The same through `needs` alone, so at most one run of each task. */
struct ranges pipeline_followed(const struct plan *plan, long index);
/* The runs that need this one directly. */
struct ranges pipeline_dependants(const struct plan *plan, long index);
/*
 * A run's parameters for its row, where one that only an earlier task got is TASK:NAME. It takes
 * `params` over.
 */
json_t *pipeline_shown_params(const struct plan *plan, long index, json_t *params);
/* STINT_NEEDS_MY_TASK for my-task. The caller frees it. */
char *needs_variable(const char *task, size_t length);
