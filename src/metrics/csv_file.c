/* The source for metrics.csv, as Lightning writes it: a heading, and a column for the step. */
#include <string.h>

#include "base/text.h"
#include "metrics/number.h"
#include "metrics/reader.h"
#include "os/file.h"
#include "os/path.h"

enum {
    LONGEST_HEADING = 64 << 10
};

struct csv_file {
    const char *path;
    long attempt;
    bool is_lightnings; /* It never has the rows of two attempts. */
    bool has_heading;
    struct strvec names; /* None, unless one is an axis. */
};

static bool is_metrics_csv(const char *path)
{
    return text_equal(path_name(path), "metrics.csv");
}

/* Cuts off the next cell and takes its quotes away. `*rest` becomes NULL after the last. */
static char *take_cell(char **rest)
{
    char *cell = *rest;
    char *from = cell;
    char *to = cell;

    for (bool is_quoted = false; *from && (is_quoted || *from != ','); from++) {
        if (*from != '"' || (is_quoted && from[1] == '"' && ++from))
            *to++ = *from;
        else
            is_quoted = !is_quoted;
    }
    *rest = *from ? from + 1 : NULL;
    *to = '\0';
    return cell;
}

static void read_heading(struct csv_file *file)
{
    AUTO_STRBUF text = {0};
    bool has_axis = false;

    file->has_heading = true;
    if (file_read_part(file->path, 0, LONGEST_HEADING, &text, NULL) < 0 || !text.length)
        return;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    for (char *rest = text.data + (text_after(text.data, "\xef\xbb\xbf") ? 3 : 0); rest;) {
        const char *name = text_trim(take_cell(&rest));
        strvec_add(&file->names, name);
        has_axis = has_axis || words_find(metric_axes, name) != NO_AXIS;
    }
    if (!has_axis)
        strvec_free(&file->names);
}

static void parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct csv_file *file = context;
    size_t column = 0;

    if (!file->has_heading)
        read_heading(file);
    for (; offset && line && column < file->names.count; column++) {
        char *cell = take_cell(&line);
        char *end;
        double value = number_read(cell, &end);
        if (end > cell && !end[strspn(end, " ")])
            metric_row_add(row, file->names.items[column], value);
    }
    if (line || column < file->names.count)
        row->count = 0;
    row->attempt = file->attempt;
    row->may_be_older = row->count && !file->is_lightnings;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++) {
        AUTO_FREE char *folder = path_parent(scope->files[i].path);
        struct csv_file file = {.path = scope->files[i].path,
                                .attempt = scope_attempt_of(scope, &scope->files[i]),
                                .is_lightnings = text_after(path_name(folder), "version_")};
        source_read_lines(reader, file.path, LAST_LINE_MUST_END, parse_line, &file);
        strvec_free(&file.names);
    }
}

const struct metric_source csv_source = {is_metrics_csv, read_files};
