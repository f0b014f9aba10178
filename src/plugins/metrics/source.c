#include "plugins/metrics/source.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

#ifdef STINT_CLIENT
/* A host reads the files of its own runs, so a client does without their libraries. */
const struct metric_source wandb_source = {0}, mlflow_database_source = {0};
#endif

const struct metric_source *const metric_sources[] = {
    &json_lines_source, &first_log_source,       &last_log_source,   &tensorboard_source,
    &csv_source,        &trainer_state_source,   &mlflow_source,     &training_log_source,
    &wandb_source,      &mlflow_database_source, &config_file_source};

int source_of(const char *path)
{
    for (int i = 0; i < SOURCE_COUNT; i++)
        if (metric_sources[i]->owns && metric_sources[i]->owns(path))
            return i;
    return -1;
}

bool source_is_named_as_log(const char *path)
{
    for (const char *const *word =
             WORDS("log", "metric", "result", "summary", "hist", "progress", "stat", "scalar",
                   "score", "loss", "curve", "train", "val", "test", "out");
         *word; word++)
        if (strcasestr(path_name(path), *word))
            return true;
    return false;
}

struct hash source_mark(int fd, off_t offset)
{
    char bytes[256];
    off_t length = MIN(offset, (off_t)sizeof bytes);
    ssize_t got = length > 0 ? pread(fd, bytes, (size_t)length, offset - length) : 0;

    return hash_bytes(bytes, (size_t)MAX(got, 0));
}

bool source_has_mark(int fd, off_t offset, const char *mark)
{
    return text_equal(source_mark(fd, offset).hex, mark);
}

/* A program may have left a pipe in its place. */
int metric_file_open(const struct metric_file *file)
{
    for (const char *const *path = WORDS(file->copy ?: file->path, file->copy ? file->path : NULL);
         *path; path++) {
        int fd = file_open(*path, O_RDONLY | O_NONBLOCK, 0);
        if (!file->copy || source_has_mark(fd, file->size, file->mark))
            return fd;
        fd_close(&fd);
    }
    return -1;
}

char *source_skip_bom(char *text)
{
    return text + (text_after(text, "\ufeff") ? 3 : 0);
}

static struct metric_field *add_field(struct metric_row *row, double value, size_t *place)
{
    if (row->count == row->allocated)
        (void)APPEND(row->fields, row->allocated);
    struct metric_field *field = &row->fields[row->count++];
    field->name.length = field->text.length = 0;
    field->value = value;
    field->place = place;
    return field;
}

struct metric_field *metric_row_add(struct metric_row *row, const char *name, double value)
{
    struct metric_field *field = add_field(row, value, NULL);

    strbuf_add_text(&field->name, name);
    return field;
}

void metric_row_add_again(struct metric_row *row, const char *name, double value, size_t *place)
{
    struct metric_field *field = add_field(row, value, place);

    if (!place || !*place)
        strbuf_add_text(&field->name, name);
}

/* Its buffers go to the end, to be used again. */
void metric_row_remove(struct metric_row *row, size_t index)
{
    struct metric_field removed = row->fields[index];

    memmove(&row->fields[index], &row->fields[index + 1], (--row->count - index) * sizeof removed);
    row->fields[row->count] = removed;
}

void metric_row_add_null(struct metric_row *row, const char *name)
{
    strbuf_add_text(&metric_row_add(row, name, NAN)->text, "null");
}

void metric_row_free(struct metric_row *row)
{
    for (size_t i = 0; i < row->allocated; i++) {
        strbuf_free(&row->fields[i].name);
        strbuf_free(&row->fields[i].text);
    }
    free(row->fields);
}

long scope_attempt_at(const struct metric_scope *scope, double time)
{
    size_t at = scope->attempt_count - 1;

    while (at > 0 && time < scope->attempts[at].started)
        at--;
    return scope->attempts[at].number;
}

long scope_attempt_of(const struct metric_scope *scope, const struct metric_file *file)
{
    return MAX(file->attempt, scope->attempts[0].number);
}
