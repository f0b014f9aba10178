#include "metrics/reader.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

/* A line longer than a chunk is read as several. */
enum {
    CHUNK = 128 << 10
};

/* Where several have a name, the first wins. */
static metric_source *const sources[] = {source_json_lines, source_first_log, source_last_log};

const char *const metric_axes[] = {"step", "global_step", "iteration", "iter", "epoch", NULL};

void metric_reader_free(struct metric_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        strbuf_free(&reader->metrics[i].latest.name);
        strbuf_free(&reader->metrics[i].latest.text);
    }
    free(reader->metrics);
    free(reader->axes);
    json_decref(reader->positions);
    json_decref(reader->cursors);
    metric_row_free(&reader->row);
}

static void take_field(struct metric_reader *self, const struct metric_field *field)
{
    const struct axis_state *axes = &self->axes[self->source];
    const json_t *known = json_object_get(self->positions, field->name.data);
    size_t position = known ? (size_t)json_integer_value(known) : self->count;

    if (position == MOST_METRICS)
        return;
    if (!known) {
        json_set_long(self->positions, field->name.data, (long)position);
        strbuf_add_text(&APPEND(self->metrics, self->count)->latest.name, field->name.data);
    }
    struct metric *metric = &self->metrics[position];
    if (!known || self->source < metric->source)
        *metric = (struct metric){metric->latest, .source = self->source, .axis = axes->latest};
    if (metric->source != self->source)
        return;
    metric->latest.value = field->value;
    metric->latest.text.length = 0;
    metric->attempt = self->row.attempt;
    if (field->text.length) {
        strbuf_add_text(&metric->latest.text, field->text.data);
        return;
    }
    metric->step = metric->axis == NO_AXIS ? metric->step + 1 : axes->values[metric->axis];
    if (self->listener)
        self->listener(metric, position, self->context);
}

static void take_row(struct metric_reader *self)
{
    struct axis_state *axes = &self->axes[self->source];
    const struct metric_field *fields = self->row.fields;
    int finest = AXIS_COUNT;

    for (size_t i = 0; i < self->row.count; i++) {
        int axis = words_find(metric_axes, fields[i].name.data);
        if (axis != NO_AXIS && isfinite(fields[i].value)) {
            axes->values[axis] = fields[i].value;
            axes->latest = finest = MIN(finest, axis);
        }
    }
    for (size_t i = 0; i < self->row.count; i++)
        take_field(self, &fields[i]);
    self->row.count = 0;
}

void source_read_lines(struct metric_reader *reader, const char *path, line_parser *parse,
                       void *context)
{
    /* By opening: stat() on NFS may answer from its cache. A program may have left a pipe here. */
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_NONBLOCK, 0);
    off_t size = lseek(fd, 0, SEEK_END);
    off_t from = json_get_long(reader->cursors, path);
    AUTO_FREE char *chunk = size > from ? xrealloc(NULL, CHUNK + 1) : NULL;
    bool is_cut = reader->most && size - from > reader->most;

    from = is_cut ? size - reader->most : from;
    for (ssize_t got; from < size && (got = pread(fd, chunk, CHUNK, from)) > 0;) {
        char *line = chunk;
        chunk[got] = '\0';
        for (char *end; line < chunk + got; line = end + 1, is_cut = false) {
            end = line + strcspn(line, "\r\n");
            if (end == chunk + CHUNK && line > chunk)
                break;
            *end = '\0';
            if (end > line && !is_cut)
                parse(&reader->row, line, from + (line - chunk), context);
            take_row(reader);
        }
        from += MIN(line - chunk, got);
        json_set_long(reader->cursors, path, from);
    }
}

void metric_reader_read(struct metric_reader *reader, const struct metric_run *run)
{
    if (!reader->axes) {
        reader->positions = json_object();
        reader->cursors = json_object();
        reader->axes = xcalloc(COUNT_OF(sources), sizeof *reader->axes);
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            reader->axes[i].latest = NO_AXIS;
    }
    for (reader->source = 0; reader->source < (int)COUNT_OF(sources); reader->source++)
        sources[reader->source](reader, run);
}
