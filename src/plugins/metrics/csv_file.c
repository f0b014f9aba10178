/* The source for metrics.csv: a heading with a column for the step, and rows of numbers. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/reader.h"

struct csv_file {
    struct metric_reader *reader;
    const struct metric_file *file;
    long attempt;
    bool is_lightnings; /* It never has the rows of two attempts. */
    bool is_searched;
    char *heading; /* NULL if no line names an axis. */
    off_t heading_at;
    char separator;
    struct strvec names;
    struct strbuf cells;
    json_t *texts; /* By column: a cell that was passed over before any number came. */
};

static bool is_metrics_csv(const char *path)
{
    return text_equal(path_name(path), "metrics.csv");
}

/* Cuts off the next cell and takes its quotes away. `*rest` becomes NULL after the last. */
static char *take_cell(char **rest, char separator)
{
    char *cell = *rest;
    char *from = cell;
    char *to = cell;

    for (bool is_quoted = false; *from && (is_quoted || *from != separator); from++) {
        if (*from != '"' || (is_quoted && from[1] == '"' && ++from))
            *to++ = *from;
        else
            is_quoted = !is_quoted;
    }
    *rest = *from ? from + 1 : NULL;
    *to = '\0';
    return cell;
}

/* A title such as "epoch,10" is none. NumPy puts a # in front. */
static bool take_heading(struct csv_file *file, const char *line, char separator)
{
    AUTO_FREE char *cells = xstrdup(line + strspn(line, "# "));
    bool has_axis = false;
    double number;

    strvec_free(&file->names);
    for (char *rest = cells; rest;) {
        const char *name = text_trim(take_cell(&rest, separator));
        int axis = metric_axis_of(name);
        has_axis = has_axis || axis != NO_AXIS;
        name = axis == NO_AXIS ? name : metric_axes[axis];
        if (*name && strvec_has(&file->names, name))
            strvec_format(&file->names, "%s.%zu", name, file->names.count + 1);
        else
            strvec_add(&file->names, name);
    }
    file->separator = separator;
    return has_axis && !(file->names.count == 2 && number_in_text(file->names.items[1], &number));
}

static void find_heading(struct csv_file *file, int fd, off_t from, size_t most_lines)
{
    AUTO_FREE char *text = xcalloc(LONGEST_HEADING + 1, 1);
    char *rest = pread(fd, text, LONGEST_HEADING, from) > 0 ? source_skip_bom(text) : NULL;

    for (char *line; !file->heading && most_lines && (line = strsep(&rest, "\r\n"));) {
        most_lines -= *line != '\0';
        file->heading_at = from + (line - text);
        for (const char *separator = ",;\t|"; !file->heading && *separator; separator++)
            file->heading = take_heading(file, line, *separator) ? xstrdup(line) : NULL;
    }
}

/* What is added to an old file may begin with a heading of its own. */
static bool has_heading(struct csv_file *file)
{
    if (!file->is_searched) {
        AUTO_CLOSE fd = metric_file_open(file->file);
        find_heading(file, fd, file->file->from, 1);
        find_heading(file, fd, 0, SIZE_MAX);
    }
    file->is_searched = true;
    return file->heading;
}

/* 1,234 is in doubt, unless semicolons show that the comma is for decimals. */
static bool read_number(const struct csv_file *file, const char *cell, double *value)
{
    if (number_in_text(cell, value))
        return true;
    AUTO_FREE char *spelled = xstrdup(cell);
    char *comma = strchr(spelled, ',');
    if (!comma || (file->separator != ';' && cell[strspn(cell, " -")] != '0' &&
                   strspn(comma + 1, "0123456789") == 3))
        return false;
    *comma = '.';
    return number_in_text(spelled, value);
}

static bool means_none(const char *cell)
{
    return words_find(WORDS("None", "null", "NA", "N/A", "n/a", "-"), cell) >= 0;
}

/* Columns of text, such as dates, are passed over. */
static bool is_meant_as_number(const struct csv_file *file, const char *name, const char *cell)
{
    cell += strspn(cell, "-[\u2212");
    return json_object_get(file->reader->positions, name) ||
           (isdigit((unsigned char)*cell) && !cell[strspn(cell, "0123456789.,_' ]\u00a0\u202f")]);
}

static const char *parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct csv_file *file = context;
    const char *fault = NULL;
    bool has_bad_step = false;
    bool has_step = false;
    size_t column = 0;
    double value;

    if (!has_heading(file) || offset <= file->heading_at || *line == '#' ||
        !line[strspn(line, ",;\t|\" ")] || text_equal(line, file->heading))
        return NULL;
    file->cells.length = 0;
    strbuf_add_text(&file->cells, line);
    char *rest = file->cells.data;
    for (; rest && column < file->names.count; column++) {
        const char *name = file->names.items[column];
        char *cell = take_cell(&rest, file->separator);
        if (!*cell || !*name)
            continue;
        if (read_number(file, cell, &value)) {
            metric_row_add(row, name, value);
            has_step = has_step || metric_axis_of(name) != NO_AXIS;
            if (file->texts && json_object_get(file->texts, name))
                source_note(file->reader, name, "%s has \"%.40s\" among the numbers of '%s'",
                            file->file->name, json_get_text(file->texts, name), name);
        } else if (!*(cell = text_trim(cell))) {
            continue;
        } else if (metric_axis_of(name) != NO_AXIS) {
            has_bad_step = true;
        } else if (is_meant_as_number(file, name, cell)) {
            metric_row_add_null(row, name);
            fault = means_none(cell) ? fault : "has a value that is not plainly one number";
        } else if (!means_none(cell) && !json_object_get(file->texts, name)) {
            json_set_text(file->texts = file->texts ?: json_object(), name, cell);
        }
    }
    bool fits = column == file->names.count && !(rest && rest[strspn(rest, ",;\t| ")]);
    row->attempt = file->attempt;
    row->count = fits && (has_step || !has_bad_step) ? row->count : 0;
    row->may_be_older = row->count && !file->is_lightnings;
    return !fits                       ? "has other columns than the heading"
           : has_bad_step && !has_step ? "has no number for its step"
                                       : fault;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (const struct metric_file *at = scope->files; at < scope->files + scope->file_count; at++) {
        AUTO_FREE char *folder = path_parent(at->path);
        struct csv_file file = {reader, at, scope_attempt_of(scope, at),
                                .is_lightnings = text_after(path_name(folder), "version_")};
        source_read_lines(reader, at, parse_line, &file);
        if (at->copy && at->size &&
            at->attempt == scope->attempts[scope->attempt_count - 1].number && !has_heading(&file))
            source_note(
                reader, at->name,
                "%s is not read, as it has no heading in UTF-8 with a column such as step or epoch",
                at->name);
        free(file.heading);
        json_decref(file.texts);
        strvec_free(&file.names);
        strbuf_free(&file.cells);
    }
}

const struct metric_source csv_source = {is_metrics_csv, .read = read_files};
