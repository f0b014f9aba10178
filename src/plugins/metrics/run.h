/* The run whose metrics are wanted. */
#pragma once

#include "core/attempt.h"
#include "store/assignment.h"

struct metric_run {
    const struct store *store;
    const struct plan *plan;
    long index;
    const struct attempts *attempts;
    json_t *patterns; /* Given afterwards, over those of its settings. Or NULL. */
};

static inline struct metric_run metric_run_of(const struct assignment *run,
                                              const struct attempts *attempts)
{
    return (struct metric_run){run->store, run->plan, run->index, .attempts = attempts};
}
