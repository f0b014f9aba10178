#include "plugins/metrics/csv_file.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/csv.h"
#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/reader.h"

enum {
    MOST_LINES_ABOVE = 1000
};

/* A title such as "epoch,10" is none. NumPy puts a # in front. */
static bool take_heading(struct csv_file *file, const char *line, char separator)
{
    AUTO_FREE char *cells = xstrdup(line + strspn(line, "# "));
    bool has_axis = false;
    double number;

    strvec_free(&file->names);
    for (char *rest = cells; rest;) {
        const char *name = text_trim(csv_take_cell(&rest, separator));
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

/* It spares the work for most lines of a file that is no table. */
static bool may_be_heading(const char *line)
{
    for (const char *const *axis = metric_axes; *line != '{' && *axis; axis++)
        if (strcasestr(line, *axis))
            return true;
    return false;
}

static void find_heading(struct csv_file *file, int fd, off_t from, size_t most_lines)
{
    AUTO_FREE char *text = xcalloc(LONGEST_HEADING + 1, 1);
    char *rest = pread(fd, text, LONGEST_HEADING, from) > 0 ? source_skip_bom(text) : NULL;

    for (char *line; !file->heading && most_lines && (line = strsep(&rest, "\r\n"));) {
        most_lines -= *line != '\0';
        file->heading_at = from + (line - text);
        for (const char *separator = ",;\t|"; may_be_heading(line) && !file->heading && *separator;
             separator++)
            file->heading = take_heading(file, line, *separator) ? xstrdup(line) : NULL;
    }
}

/* What is added to an old file may begin with a heading of its own. */
bool csv_file_has_heading(struct csv_file *file)
{
    if (file->is_searched)
        return file->heading;
    AUTO_CLOSE fd = metric_file_open(file->file);
    find_heading(file, fd, file->file->from, 1);
    find_heading(file, fd, 0, MOST_LINES_ABOVE);
    file->is_searched = true;
    file->columns = xcalloc(file->names.count, sizeof *file->columns);
    for (size_t i = 0; i < file->names.count; i++) {
        file->columns[i].is_axis = metric_axis_of(file->names.items[i]) != NO_AXIS;
        file->columns[i].is_label = file->is_label && file->is_label(file->names.items[i]);
        file->has_labels = file->has_labels || file->columns[i].is_label;
    }
    return file->heading;
}

void csv_file_free(struct csv_file *file)
{
    free(file->heading);
    free(file->columns);
    json_decref(file->texts);
    strvec_free(&file->names);
    strbuf_free(&file->cells);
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

/* Gives what is wrong with it. */
static const char *take_text(struct csv_file *file, struct metric_row *row, size_t column,
                             const char *cell)
{
    const char *name = file->names.items[column];

    if (file->columns[column].is_label) {
        strbuf_format(&metric_row_add(row, name, NAN)->text, "\"%s\"", cell);
    } else if (is_meant_as_number(file, name, cell)) {
        metric_row_add_null(row, name);
        return means_none(cell) ? NULL : "has a value that is not plainly one number";
    } else if (!means_none(cell) && !json_object_get(file->texts, name)) {
        json_set_text(file->texts = file->texts ?: json_object(), name, cell);
    }
    return NULL;
}

static void take_number(struct csv_file *file, struct metric_row *row, size_t column, double value)
{
    const char *name = file->names.items[column];

    metric_row_add_again(row, name, value, file->has_labels ? NULL : &file->columns[column].place);
    if (file->texts && json_object_get(file->texts, name))
        source_note(file->reader, name, "%s has \"%.40s\" among the numbers of '%s'",
                    file->file->name, json_get_text(file->texts, name), name);
}

/* Most cells are a bare number, which needs no cutting. */
static bool take_bare_number(char **rest, char separator, double *value)
{
    char *end = *rest;

    if (isdigit((unsigned char)*end) || *end == '-')
        *value = number_read(*rest, &end);
    if (end == *rest || (*end && *end != separator))
        return false;
    *rest = *end ? end + 1 : NULL;
    return true;
}

const char *csv_file_parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct csv_file *file = context;
    const char *fault = NULL;
    bool has_bad_step = false;
    bool has_step = false;
    size_t column = 0;
    double value = 0;

    if (!csv_file_has_heading(file) || offset <= file->heading_at || *line == '#' ||
        (!isdigit((unsigned char)*line) && !line[strspn(line, ",;\t|\" ")]) ||
        text_equal(line, file->heading))
        return NULL;
    file->cells.length = 0;
    strbuf_add_text(&file->cells, line);
    char *rest = file->cells.data;
    for (; rest && column < file->names.count; column++) {
        char *cell = take_bare_number(&rest, file->separator, &value)
                         ? NULL
                         : csv_take_cell(&rest, file->separator);
        if ((cell && !*cell) || !*file->names.items[column])
            continue;
        if (!cell || read_number(file, cell, &value)) {
            take_number(file, row, column, value);
            has_step = has_step || file->columns[column].is_axis;
        } else if (*(cell = text_trim(cell)) && file->columns[column].is_axis) {
            has_bad_step = true;
        } else if (*cell) {
            fault = take_text(file, row, column, cell) ?: fault;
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

/* A file of this name is metrics, whatever its rows look like. */
static bool is_metrics_csv(const char *path)
{
    return text_equal(path_name(path), "metrics.csv");
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (const struct metric_file *at = scope->files; at && at < scope->files + scope->file_count;
         at++) {
        AUTO_FREE char *folder = path_parent(at->path);
        struct csv_file file = {reader, at, scope_attempt_of(scope, at),
                                .is_lightnings = text_after(path_name(folder), "version_")};
        source_read_lines(reader, at, csv_file_parse_line, &file);
        if (at->copy && at->size &&
            at->attempt == scope->attempts[scope->attempt_count - 1].number &&
            !csv_file_has_heading(&file))
            source_note(
                reader, at->name,
                "%s is not read, as it has no heading in UTF-8 with a column such as step or epoch",
                at->name);
        csv_file_free(&file);
    }
}

const struct metric_source csv_source = {is_metrics_csv, .read = read_files};
