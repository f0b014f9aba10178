#include "metrics/curve.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "metrics/json_line.h"

void curve_free(struct curve *curve)
{
    free(curve->buckets);
    free(curve->starts);
    *curve = (struct curve){0};
}

static struct curve_bucket merged(struct curve_bucket a, struct curve_bucket b)
{
    return (struct curve_bucket){b.low.y < a.low.y ? b.low : a.low,
                                 b.high.y >= a.high.y ? b.high : a.high};
}

static void halve(struct curve *curve)
{
    curve->count /= 2;
    curve->width *= 2;
    for (size_t i = 0; i < curve->count; i++)
        curve->buckets[i] = merged(curve->buckets[2 * i], curve->buckets[2 * i + 1]);
}

void curve_add(struct curve *curve, double x, double y, long attempt)
{
    struct curve_point point = {x, y, curve->samples, attempt};
    struct curve_bucket alone = {point, point};

    if (!isfinite(y)) {
        curve->diverged_at = curve->diverged ? curve->diverged_at : x;
        curve->diverged = true;
        return;
    }
    if (!curve->samples) {
        curve->buckets = xcalloc(curve->capacity, sizeof *curve->buckets);
        curve->width = 1;
    }
    if (!curve->samples || attempt != curve->last.attempt)
        *APPEND(curve->starts, curve->start_count) = point;
    if (curve->samples % curve->width) {
        curve->buckets[curve->count - 1] = merged(curve->buckets[curve->count - 1], alone);
    } else {
        if (curve->count == curve->capacity)
            halve(curve);
        curve->buckets[curve->count++] = alone;
    }
    curve->last = point;
    curve->samples++;
}

static int compare_points(const void *a, const void *b)
{
    long left = ((const struct curve_point *)a)->order;
    long right = ((const struct curve_point *)b)->order;

    return (left > right) - (left < right);
}

/* More digits would only make the page larger. */
static json_t *rounded(double value)
{
    char text[32];

    snprintf(text, sizeof text, "%.6g", value);
    return metric_number(strtod(text, NULL));
}

json_t *curve_describe(const struct curve *curve)
{
    AUTO_FREE struct curve_point *points =
        xcalloc(2 * curve->count + curve->start_count + 1, sizeof *points);
    size_t count = 0;
    json_t *xs = json_array();
    json_t *ys = json_array();
    json_t *attempts = json_array();

    for (size_t i = 0; i < curve->count; i++) {
        points[count++] = curve->buckets[i].low;
        points[count++] = curve->buckets[i].high;
    }
    for (size_t i = 0; i < curve->start_count; i++)
        points[count++] = curve->starts[i];
    if (curve->samples)
        points[count++] = curve->last;
    qsort(points, count, sizeof *points, compare_points);
    for (size_t i = 0; i < count; i++) {
        if (i && points[i].order == points[i - 1].order)
            continue;
        if (!i || points[i].attempt != points[i - 1].attempt)
            json_array_append_new(attempts, json_pack("[II]", (json_int_t)points[i].attempt,
                                                      (json_int_t)json_array_size(xs)));
        json_array_append_new(xs, metric_number(points[i].x));
        json_array_append_new(ys, rounded(points[i].y));
    }
    return json_pack("{sosososo}", "x", xs, "y", ys, "attempts", attempts, "diverged_at",
                     curve->diverged ? metric_number(curve->diverged_at) : json_null());
}
