/* The history of each of a run's metrics, read from its metrics file and its logs. */
#pragma once

#include <sys/types.h>

#include "model/attempt.h"

struct curve_limits {
    size_t buckets; /* Even. A curve has up to twice as many points. */
    off_t bytes;    /* From the end of each file. */
};

/* By name, what curve_describe gives, and "axis": the metric along x, or null for a count. */
json_t *curves_read(const char *records, const json_t *settings, const struct attempts *attempts,
                    struct curve_limits limits);
/* True for "step", "epoch" and the like, which say where a run is and not how well it does. */
bool metric_is_axis(const char *name);
