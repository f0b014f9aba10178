#include "plugins/metrics/curves.h"

#include <math.h>

#include "plugins/metrics/number.h"
#include "plugins/metrics/saved.h"

struct point {
    double x;
    double y;
    long order; /* Among the samples. */
    long attempt;
};

struct bucket {
    struct point low;
    struct point high;
};

struct curve {
    struct bucket *buckets;
    size_t count;
    long width;   /* Samples in a full bucket: a power of two. */
    long samples; /* That were finite. */
    struct point last;
    struct point *points; /* The first of each attempt. The others join them at the end. */
    size_t point_count;
    json_t *diverged_at;
};

struct chart {
    const struct curve_request *request;
    struct curve curves[MOST_METRICS];
};

static struct bucket merged(struct bucket a, struct bucket b)
{
    return (struct bucket){b.low.y < a.low.y ? b.low : a.low,
                           b.high.y >= a.high.y ? b.high : a.high};
}

static void add_sample(const struct metric *metric, size_t position, void *context)
{
    struct chart *chart = context;
    struct curve *curve = &chart->curves[position];
    struct point point = {metric->step, metric->latest.value, curve->samples, metric->attempt};
    struct bucket alone = {point, point};

    if (!curve->buckets) {
        curve->buckets = xcalloc(chart->request->buckets, sizeof *curve->buckets);
        curve->width = 1;
    }
    if (!isfinite(point.y)) {
        curve->diverged_at = curve->diverged_at ? curve->diverged_at : metric_number(point.x);
        return;
    }
    if (!curve->samples || point.attempt != curve->last.attempt)
        *APPEND(curve->points, curve->point_count) = point;
    curve->last = point;
    if (curve->samples++ & (curve->width - 1)) {
        curve->buckets[curve->count - 1] = merged(curve->buckets[curve->count - 1], alone);
        return;
    }
    if (curve->count == chart->request->buckets) {
        curve->count /= 2;
        curve->width *= 2;
        for (size_t i = 0; i < curve->count; i++)
            curve->buckets[i] = merged(curve->buckets[2 * i], curve->buckets[2 * i + 1]);
    }
    curve->buckets[curve->count++] = alone;
}

static int compare_points(const void *a, const void *b)
{
    long left = ((const struct point *)a)->order;
    long right = ((const struct point *)b)->order;

    return (left > right) - (left < right);
}

static json_t *describe(struct curve *curve, int axis, bool is_exact)
{
    json_t *xs = json_array();
    json_t *ys = json_array();
    json_t *attempts = json_array();

    for (size_t i = 0; i < curve->count; i++) {
        *APPEND(curve->points, curve->point_count) = curve->buckets[i].low;
        *APPEND(curve->points, curve->point_count) = curve->buckets[i].high;
    }
    *APPEND(curve->points, curve->point_count) = curve->last;
    const struct point *points = curve->points;
    qsort(curve->points, curve->point_count, sizeof *points, compare_points);
    for (size_t i = 0; curve->samples && i < curve->point_count; i++) {
        if (i && points[i].order == points[i - 1].order)
            continue;
        if (!i || points[i].attempt != points[i - 1].attempt)
            json_array_append_new(attempts, json_pack("[II]", (json_int_t)points[i].attempt,
                                                      (json_int_t)json_array_size(xs)));
        /* More digits would only make the page larger. */
        AUTO_FREE char *rounded = xformat("%.6g", points[i].y);
        json_array_append_new(xs, metric_number(points[i].x));
        json_array_append_new(ys, metric_number(is_exact ? points[i].y : strtod(rounded, NULL)));
    }
    json_t *described =
        json_pack("{sososo sO? ss?}", "x", xs, "y", ys, "attempts", attempts, "diverged_at",
                  curve->diverged_at, "axis", axis == NO_AXIS ? NULL : metric_axes[axis]);
    if ((long)json_array_size(xs) < curve->samples)
        json_set_long(described, "thinned_from", curve->samples);
    return described;
}

static void pass_on_bytes(size_t count, void *context)
{
    const struct curve_request *request = ((struct chart *)context)->request;

    if (request->on_bytes)
        request->on_bytes(count, request->context);
}

json_t *curves_read(const struct metric_run *run, const struct curve_request *request)
{
    struct chart chart = {.request = request};
    AUTO_METRIC_READER reader = {request->limits, .on_value = add_sample, .on_bytes = pass_on_bytes,
                                 .context = &chart};
    AUTO_METRIC_READER saved = {0};
    json_t *curves = json_object();

    if (request->is_glance)
        metric_reader_load(&saved, run);
    reader.known_files = saved.cursors;
    metric_reader_read(&reader, run);
    for (size_t i = 0; i < reader.count; i++) {
        struct curve *curve = &chart.curves[i];
        const char *name = reader.metrics[i].latest.name.data;
        if (curve->buckets && metric_axis_of(name) == NO_AXIS)
            json_object_set_new_nocheck(curves, name,
                                        describe(curve, reader.metrics[i].axis, request->is_exact));
        free(curve->buckets);
        free(curve->points);
        json_decref(curve->diverged_at);
    }
    return curves;
}
