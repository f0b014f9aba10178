/*
 * The history of each of a run's metrics, in bounded memory. Neighbouring values share a bucket,
 * which keeps their lowest and their highest, so a spike is still there however long the run was.
 */
#pragma once

#include "plugins/metrics/reader.h"

struct curve_request {
    size_t buckets; /* Even. A curve has about twice as many points. */
    struct read_limits limits;
    void (*on_bytes)(size_t count, void *context); /* Or NULL. */
    void *context;
    bool is_glance; /* The files that the supervisor has found are enough. */
    bool is_exact;  /* Or else values have six digits. */
};

/*
 * By name: {"x": [...], "y": [...], "attempts": [[number, position in x], ...], "diverged_at": x or
 * null, "axis": the metric along x, or null for a count}. One that lacks some of the values has
 * their count as "thinned_from".
 */
json_t *curves_read(const struct metric_run *run, const struct curve_request *request);
