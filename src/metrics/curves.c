#include "metrics/curves.h"

#include <math.h>
#include <stdlib.h>

#include "metrics/curve.h"
#include "metrics/json_line.h"
#include "metrics/lines.h"
#include "metrics/log_metrics.h"
#include "metrics/metrics.h"

/* The finest first. */
static const char *const axes[] = {"step", "global_step", "iteration", "iter", "epoch", NULL};

enum {
    AXIS_COUNT = COUNT_OF(axes) - 1,
    FILE_SOURCE = -1
};

struct series {
    struct curve curve;
    int axis;   /* Or -1. */
    int source; /* FILE_SOURCE, or which of an attempt's logs. The first to have it keeps it. */
    long seen;
};

struct collector {
    struct curve_limits limits;
    json_t *positions; /* In `series`, by name. */
    struct series *series;
    size_t count;
    struct {
        double value;
        long line; /* The latest that had it, or 0. */
    } along[AXIS_COUNT];
    long line_number;
    long attempt;
    int source;
    struct metric_line line;
    struct log_metrics patterns;
    const struct attempts *attempts;
    size_t next_attempt;
    off_t *starts; /* Of each attempt in the metrics file. */
};

bool metric_is_axis(const char *name)
{
    return words_find(axes, name) >= 0;
}

static void take_axis(struct collector *self, const char *name, double value)
{
    int axis = words_find(axes, name);

    if (axis >= 0 && isfinite(value)) {
        self->along[axis].value = value;
        self->along[axis].line = self->line_number;
    }
}

static int latest_axis(const struct collector *self)
{
    int latest = -1;

    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (self->along[axis].line > (latest < 0 ? 0 : self->along[latest].line))
            latest = axis;
    return latest;
}

static void take_value(struct collector *self, const char *name, double value)
{
    const json_t *position = json_object_get(self->positions, name);

    if (!position) {
        if (metric_is_axis(name) || self->count == MOST_METRICS)
            return;
        json_set_long(self->positions, name, (long)self->count);
        *APPEND(self->series, self->count) = (struct series){.curve.capacity = self->limits.buckets,
                                                             .axis = latest_axis(self),
                                                             .source = self->source};
    }
    struct series *series =
        &self->series[position ? (size_t)json_integer_value(position) : self->count - 1];
    if (series->source != self->source)
        return;
    series->seen++;
    curve_add(&series->curve,
              series->axis < 0 ? (double)series->seen : self->along[series->axis].value, value,
              self->attempt);
}

static bool take_file_line(char *text, off_t offset, void *context)
{
    struct collector *self = context;
    const struct metric_line *line = &self->line;

    while (self->next_attempt < self->attempts->count && self->starts[self->next_attempt] <= offset)
        self->attempt = self->attempts->items[self->next_attempt++].number;
    self->line_number++;
    metric_line_parse(&self->line, text);
    for (size_t i = 0; i < line->count; i++)
        if (*line->fields[i].value != '"' && metric_is_axis(metric_line_name(line, i)))
            take_axis(self, metric_line_name(line, i), strtod(line->fields[i].value, NULL));
    for (size_t i = 0; i < line->count; i++)
        if (*line->fields[i].value != '"')
            take_value(self, metric_line_name(line, i), strtod(line->fields[i].value, NULL));
    return true;
}

static bool take_log_line(char *text, off_t offset, void *context)
{
    struct collector *self = context;
    const struct log_metric *metrics = self->patterns.items;

    (void)offset;
    self->line_number++;
    if (!log_metrics_match(&self->patterns, text))
        return true;
    for (size_t i = 0; i < self->patterns.count; i++)
        if (metrics[i].matched)
            take_axis(self, metrics[i].name, metrics[i].value);
    for (size_t i = 0; i < self->patterns.count; i++)
        if (metrics[i].matched)
            take_value(self, metrics[i].name, metrics[i].value);
    return true;
}

static void read_file(struct collector *self, const char *records)
{
    AUTO_FREE char *path = metrics_path(records);
    AUTO_FREE off_t *starts = xcalloc(self->attempts->count, sizeof *starts);

    for (size_t i = 1; i < self->attempts->count; i++) {
        AUTO_JSON *facts = attempt_facts(&self->attempts->items[i]);
        starts[i] = json_get_long(facts, "metrics_start");
    }
    /* After a purge the file begins anew, and the attempts before that have no part in it. */
    for (size_t i = self->attempts->count; i-- > 1;)
        starts[i - 1] = MIN(starts[i - 1], starts[i]);
    self->starts = starts;
    self->source = FILE_SOURCE;
    lines_forwards(path, self->limits.bytes, take_file_line, self);
    self->starts = NULL;
}

static void read_logs(struct collector *self, const char *records)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        self->along[axis].line = 0;
    for (size_t i = 0; self->patterns.count && i < self->attempts->count; i++) {
        AUTO_STRVEC paths = {0};
        log_metrics_paths(records, &self->attempts->items[i], &paths);
        self->attempt = self->attempts->items[i].number;
        for (self->source = 0; self->source < (int)paths.count; self->source++)
            lines_forwards(paths.items[self->source], self->limits.bytes, take_log_line, self);
    }
}

json_t *curves_read(const char *records, const json_t *settings, const struct attempts *attempts,
                    struct curve_limits limits)
{
    AUTO_JSON *positions = json_object();
    struct collector self = {.limits = limits,
                             .positions = positions,
                             .patterns = log_metrics_new(settings),
                             .attempts = attempts};
    json_t *curves = json_object();
    const char *name;
    json_t *position;

    read_file(&self, records);
    read_logs(&self, records);
    json_object_foreach (positions, name, position) {
        struct series *series = &self.series[json_integer_value(position)];
        json_t *curve = curve_describe(&series->curve);
        json_object_set_new(curve, "axis", json_text(series->axis < 0 ? NULL : axes[series->axis]));
        json_object_set_new(curves, name, curve);
        curve_free(&series->curve);
    }
    free(self.series);
    metric_line_free(&self.line);
    log_metrics_free(&self.patterns);
    return curves;
}
