#include "plugins/metrics/curves.h"

#include <math.h>

#include "base/text.h"
#include "os/clock.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/saved.h"

enum {
    SEARCH_SECONDS = 5, /* Between searches for new files. */
    EPOCHS = AXIS_COUNT - 1
};

struct point {
    double x;
    double y;
    long order; /* Among the samples. */
    long attempt;
};

struct bucket {
    struct point low;
    struct point high;
    double x_sum;
    double y_sum;
};

struct curve {
    struct bucket *buckets;
    size_t count;
    long width;   /* Samples in a full bucket: a power of two. */
    long samples; /* That were finite. */
    struct point last;
    struct point *starts; /* Of each attempt. */
    size_t start_count;
    json_t *diverged_at;
    const char *axis;
    bool is_along_own;
    double step; /* Of the latest sample. */
    long attempt;
};

struct curves {
    struct curve_request request;
    struct metric_reader reader;
    struct curve items[MOST_METRICS];
    double started;
    double searched_at;
    long samples;
    bool went_back;
};

static struct bucket merged(struct bucket a, struct bucket b)
{
    return (struct bucket){b.low.y < a.low.y ? b.low : a.low,
                           b.high.y >= a.high.y ? b.high : a.high, a.x_sum + b.x_sum,
                           a.y_sum + b.y_sum};
}

static void add_point(struct curve *curve, struct point point, size_t buckets)
{
    struct bucket alone = {point, point, point.x, point.y};

    if (!isfinite(point.y)) {
        curve->diverged_at = curve->diverged_at ? curve->diverged_at : metric_number(point.x);
        return;
    }
    if (!curve->samples || point.attempt != curve->last.attempt)
        *APPEND(curve->starts, curve->start_count) = point;
    curve->last = point;
    if (curve->samples++ & (curve->width - 1)) {
        curve->buckets[curve->count - 1] = merged(curve->buckets[curve->count - 1], alone);
        return;
    }
    if (curve->count == buckets) {
        curve->count /= 2;
        curve->width *= 2;
        for (size_t i = 0; i < curve->count; i++)
            curve->buckets[i] = merged(curve->buckets[2 * i], curve->buckets[2 * i + 1]);
    }
    curve->buckets[curve->count++] = alone;
}

static bool has_epochs(const struct metric_reader *reader, const struct metric *metric)
{
    for (size_t i = 0; i < reader->count; i++)
        if (reader->metrics[i].own_axis == EPOCHS && reader->metrics[i].source == metric->source)
            return true;
    return false;
}

static void begin_curve(struct curves *self, struct curve *curve, const struct metric *metric)
{
    enum curve_axis along = self->request.along;

    curve->buckets = xrealloc(NULL, self->request.buckets * sizeof *curve->buckets);
    curve->width = 1;
    curve->axis = along == ALONG_TIME && metric->time > 0                      ? "time"
                  : along == ALONG_EPOCHS && has_epochs(&self->reader, metric) ? "epoch"
                                                                               : NULL;
    curve->is_along_own = !curve->axis;
}

static void add_sample(const struct metric *metric, size_t position, void *context)
{
    struct curves *self = context;
    const struct curve_request *request = &self->request;
    struct curve *curve = &self->items[position];
    struct point point = {metric->step, metric->latest.value, curve->samples, metric->attempt};

    if (metric->own_axis != NO_AXIS)
        return;
    if (!curve->buckets)
        begin_curve(self, curve, metric);
    else if (metric->attempt <= curve->attempt && metric->step < curve->step)
        self->went_back = true;
    curve->step = metric->step;
    curve->attempt = metric->attempt;
    if (curve->is_along_own)
        curve->axis = metric->axis == NO_AXIS ? NULL : metric_axes[metric->axis];
    else if (request->along == ALONG_TIME)
        point.x = round((metric->time - self->started) * 1000) / 1000;
    else
        point.x = self->reader.axes[metric->source].values[EPOCHS];
    if (request->zoom.axis && (point.x < request->zoom.from || point.x > request->zoom.to) &&
        text_equal(request->zoom.axis, curve->axis ?: ""))
        return;
    self->samples++;
    add_point(curve, point, request->buckets);
}

static int compare_points(const void *a, const void *b)
{
    long left = ((const struct point *)a)->order;
    long right = ((const struct point *)b)->order;

    return (left > right) - (left < right);
}

/* More digits would only make the page larger. */
static json_t *in_six_digits(double value)
{
    AUTO_FREE char *rounded = xformat("%.6g", value);

    return metric_number(strtod(rounded, NULL));
}

static json_t *describe_means(const struct curve *curve)
{
    json_t *xs = json_array();
    json_t *ys = json_array();

    for (size_t i = 0; i < curve->count; i++) {
        double count = (double)MIN(curve->width, curve->samples - (long)i * curve->width);
        json_array_append_new(xs,
                              metric_number(round(curve->buckets[i].x_sum / count * 1e3) / 1e3));
        json_array_append_new(ys, in_six_digits(curve->buckets[i].y_sum / count));
    }
    return json_pack("{soso}", "x", xs, "y", ys);
}

static json_t *describe(const struct curve *curve, bool is_exact)
{
    AUTO_FREE struct point *points =
        xcalloc(curve->start_count + 2 * curve->count + 1, sizeof *points);
    size_t count = 0;
    json_t *xs = json_array();
    json_t *ys = json_array();
    json_t *attempts = json_array();

    for (size_t i = 0; i < curve->start_count; i++)
        points[count++] = curve->starts[i];
    for (size_t i = 0; i < curve->count; i++) {
        points[count++] = curve->buckets[i].low;
        points[count++] = curve->buckets[i].high;
    }
    points[count++] = curve->last;
    qsort(points, count, sizeof *points, compare_points);
    for (size_t i = 0; curve->samples && i < count; i++) {
        if (i && points[i].order == points[i - 1].order)
            continue;
        if (!i || points[i].attempt != points[i - 1].attempt)
            json_array_append_new(attempts, json_pack("[II]", (json_int_t)points[i].attempt,
                                                      (json_int_t)json_array_size(xs)));
        json_array_append_new(xs, metric_number(points[i].x));
        json_array_append_new(ys,
                              is_exact ? metric_number(points[i].y) : in_six_digits(points[i].y));
    }
    json_t *described = json_pack("{sososo sO? ss?}", "x", xs, "y", ys, "attempts", attempts,
                                  "diverged_at", curve->diverged_at, "axis", curve->axis);
    if ((long)json_array_size(xs) < curve->samples) {
        json_set_long(described, "thinned_from", curve->samples);
        if (!is_exact)
            json_object_set_new(described, "means", describe_means(curve));
    }
    return described;
}

json_t *curves_describe(const struct curves *self)
{
    json_t *described = json_object();

    for (size_t i = 0; i < self->reader.count; i++)
        if (self->items[i].buckets)
            json_object_set_new_nocheck(described, self->reader.metrics[i].latest.name.data,
                                        describe(&self->items[i], self->request.is_exact));
    return described;
}

long curves_edition(const struct curves *self)
{
    return self->samples + 1;
}

static void pass_on_bytes(size_t count, void *context)
{
    const struct curve_request *request = &((struct curves *)context)->request;

    if (request->on_bytes)
        request->on_bytes(count, request->context);
}

static void start_afresh(struct curves *self)
{
    for (size_t i = 0; i < self->reader.count; i++) {
        free(self->items[i].buckets);
        free(self->items[i].starts);
        json_decref(self->items[i].diverged_at);
        self->items[i] = (struct curve){0};
    }
    metric_reader_free(&self->reader);
    self->reader = (struct metric_reader){self->request.limits, .on_value = add_sample,
                                          .on_bytes = pass_on_bytes, .context = self};
}

struct curves *curves_open(const struct curve_request *request)
{
    struct curves *self = xcalloc(1, sizeof *self);

    self->request = *request;
    start_afresh(self);
    return self;
}

void curves_read_on(struct curves *self, const struct metric_run *run)
{
    AUTO_FACTS first = attempt_facts(run->attempts->count ? run->attempts->items : NULL);
    AUTO_METRIC_READER saved = {0};
    bool goes_on = self->reader.count;
    bool searches = !goes_on || clock_steady() > self->searched_at + SEARCH_SECONDS;

    if (self->request.is_glance)
        metric_reader_load(&saved, run);
    self->started = first.started;
    self->searched_at = searches ? clock_steady() : self->searched_at;
    self->reader.known_files = searches ? saved.cursors : self->reader.cursors;
    self->went_back = false;
    metric_reader_read(&self->reader, run);
    /* A file that has been rewritten has given its values again. */
    if (goes_on && self->went_back) {
        start_afresh(self);
        metric_reader_read(&self->reader, run);
    }
}

void curves_close(struct curves *self)
{
    start_afresh(self);
    free(self);
}

json_t *curves_read(const struct metric_run *run, const struct curve_request *request)
{
    struct curves *self = curves_open(request);

    curves_read_on(self, run);
    json_t *described = curves_describe(self);
    curves_close(self);
    return described;
}
