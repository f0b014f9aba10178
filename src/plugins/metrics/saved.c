#include "plugins/metrics/saved.h"

#include "base/record.h"
#include "os/file.h"
#include "os/path.h"
#include "os/publish.h"
#include "plugins/metrics/number.h"
#include "store/records.h"

static const struct field span_fields[] = {FIELD(step_span, attempt),
                                           FIELD(step_span, count),
                                           FIELD(step_span, axis),
                                           FIELD(step_span, first),
                                           FIELD(step_span, last),
                                           FIELD(step_span, is_bare),
                                           {0}};
static const struct field metric_fields[] = {FIELD(metric, source),
                                             FIELD(metric, axis),
                                             FIELD(metric, step),
                                             FIELD(metric, attempt),
                                             FIELD(metric, has_range),
                                             FIELD(metric, value_count),
                                             FIELD(metric, lowest),
                                             FIELD(metric, highest),
                                             FIELD_NESTED(metric, span, span_fields),
                                             {0}};

static char *saved_path(const struct metric_reader *reader, const struct metric_run *run)
{
    AUTO_FREE char *records = records_folder(run->plan, run->index);

    return path_join(records, reader->saved_as ?: RUN_METRICS_CURSOR);
}

static int valid_axis(long axis)
{
    return axis >= 0 && axis < AXIS_COUNT ? (int)axis : NO_AXIS;
}

static void load_metric(struct metric_reader *reader, const json_t *entry)
{
    struct metric *metric = metric_reader_add(reader, json_get_text_or(entry, "name", ""));

    metric->source = 0;
    record_read(metric_fields, metric, entry);
    metric->source = MIN(MAX(metric->source, 0), SOURCE_COUNT - 1);
    metric->axis = valid_axis(metric->axis);
    metric_as_number(json_object_get(entry, "value"), &metric->latest.value);
    strbuf_add_text(&metric->latest.text, json_get_text_or(entry, "text", ""));
    strbuf_add_text(&metric->folder, json_get_text_or(entry, "folder", ""));
}

void metric_reader_load(struct metric_reader *reader, const struct metric_run *run)
{
    AUTO_FREE char *path = saved_path(reader, run);
    AUTO_STRBUF text = {0};
    size_t i;
    json_t *entry;

    file_read(path, &text, NULL);
    AUTO_JSON *saved = json_read(text.data, text.length);
    const json_t *axes = json_object_get(saved, "axes");
    /* A version with other sources would number them differently. */
    if (json_array_size(axes) != SOURCE_COUNT)
        return;
    json_array_foreach (axes, i, entry) {
        reader->axes[i].latest = valid_axis(json_integer_value(json_array_get(entry, 0)) - 1) + 1;
        for (size_t axis = 0; axis < AXIS_COUNT; axis++)
            reader->axes[i].values[axis] = json_number_value(json_array_get(entry, axis + 1));
    }
    json_array_foreach (json_object_get(saved, "metrics"), i, entry)
        if (i < MOST_METRICS)
            load_metric(reader, entry);
    json_array_foreach (json_object_get(saved, "spans"), i, entry)
        record_read(span_fields, APPEND(reader->spans, reader->span_count), entry);
    reader->cursors = json_incref(json_object_get(saved, "cursors"));
    reader->has_gaps = json_get_bool(saved, "has_gaps");
    reader->notes = json_incref(json_object_get(saved, "notes"));
    reader->bad_lines = json_incref(json_object_get(saved, "bad_lines"));
    reader->configs = json_incref(json_object_get(saved, "configs"));
    reader->shared = json_incref(json_object_get(saved, "shared"));
}

static json_t *describe_axes(const struct axis_state *state)
{
    json_t *entry = json_pack("[i]", state->latest);

    for (size_t axis = 0; axis < AXIS_COUNT; axis++)
        json_array_append_new(entry, metric_number(state->values[axis]));
    return entry;
}

static json_t *describe_metric(const struct metric *metric)
{
    json_t *entry = record_write(metric_fields, metric, json_object());

    json_set_text(entry, "name", metric->latest.name.data);
    json_set_text(entry, "text", metric->latest.text.length ? metric->latest.text.data : NULL);
    json_set_text(entry, "folder", metric->folder.data);
    json_object_set_new(entry, "value", metric_number(metric->latest.value));
    return entry;
}

void metric_reader_save(const struct metric_reader *reader, const struct metric_run *run)
{
    AUTO_FREE char *path = saved_path(reader, run);
    AUTO_JSON *saved =
        json_pack("{s[]s[]s[]sO*sO*sO*sO*sO*}", "axes", "metrics", "spans", "cursors",
                  reader->cursors, "notes", reader->notes, "bad_lines", reader->bad_lines, "shared",
                  reader->shared, "configs", reader->configs);

    for (size_t i = 0; i < SOURCE_COUNT; i++)
        json_array_append_new(json_object_get(saved, "axes"), describe_axes(&reader->axes[i]));
    for (size_t i = 0; i < reader->count; i++)
        json_array_append_new(json_object_get(saved, "metrics"),
                              describe_metric(&reader->metrics[i]));
    for (size_t i = 0; i < reader->span_count; i++)
        json_array_append_new(json_object_get(saved, "spans"),
                              record_write(span_fields, &reader->spans[i], json_object()));
    json_set_bool(saved, "has_gaps", reader->has_gaps);
    json_file_publish(path, saved, 0644, DISPOSABLE, NULL);
}
