/*
 * The history of each of a run's metrics, in bounded memory. Neighbouring values share a bucket,
 * which keeps their lowest and their highest, so a spike is still there however long the run was.
 */
#pragma once

#include "plugins/metrics/reader.h"

/* A curve that has no epochs or no times goes along its own axis. */
enum curve_axis {
    ALONG_OWN_AXIS,
    ALONG_EPOCHS,
    ALONG_TIME /* Seconds since the run first started. */
};

struct curve_request {
    size_t buckets; /* Even. A curve has about twice as many points. */
    struct read_limits limits;
    void (*on_bytes)(size_t count, void *context); /* Or NULL. */
    void *context;
    bool is_glance; /* The files that the supervisor has found are enough. */
    bool is_exact;  /* Or else values have six digits. */
    enum curve_axis along;
    struct {
        const char *axis; /* Curves along it have only this stretch. "" is a count; NULL is none. */
        double from;
        double to;
    } zoom;
};

/*
 * By name: {"x": [...], "y": [...], "attempts": [[number, position in x], ...], "diverged_at": x or
 * null, "axis": the metric along x, or null for a count}. One that lacks some of the values has
 * their count as "thinned_from". Unless it is exact it then has "means": {"x", "y"}, of each
 * bucket, since smoothing the extremes would mislead.
 */
json_t *curves_read(const struct metric_run *run, const struct curve_request *request);

/* The same, again and again as the run goes on. */
struct curves *curves_open(const struct curve_request *request);
void curves_read_on(struct curves *self, const struct metric_run *run);
/* It changes with the description, and is never 0. */
long curves_edition(const struct curves *self);
json_t *curves_describe(const struct curves *self);
void curves_close(struct curves *self);
