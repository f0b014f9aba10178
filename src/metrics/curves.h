/*
 * The history of each of a run's metrics, in bounded memory. Neighbouring values share a bucket,
 * which keeps their lowest and their highest, so a spike is still there however long the run was.
 */
#pragma once

#include "metrics/source.h"

/*
 * By name: {"x": [...], "y": [...], "attempts": [[number, position in x], ...], "diverged_at": x or
 * null, "axis": the metric along x, or null for a count}. A curve has about twice as many points as
 * `buckets`, which is even. If `most` is set, only so many bytes at the end of each file are read.
 */
json_t *curves_read(const struct metric_run *run, size_t buckets, off_t most);
