#include "view/table.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "view/terminal.h"

enum {
    GAP = 2,
    ROOMY = 28,
    NARROWEST = 12
};

void table_add(struct table *table, const char *text)
{
    strvec_add_owned(&table->cells, text_printable(text ? text : ""));
}

void table_add_owned(struct table *table, char *text)
{
    table_add(table, text);
    string_replace(&text, NULL);
}

void table_add_heading(struct table *table, const char *text, enum fit fit)
{
    while (table->fits.length < table->cells.count)
        strbuf_add_char(&table->fits, FIT_CUT);
    strbuf_add_char(&table->fits, (char)fit);
    table_add(table, text);
}

void table_end_heading(struct table *table)
{
    table->columns = table->cells.count;
}

void table_free(struct table *table)
{
    strvec_free(&table->cells);
    strbuf_free(&table->fits);
}

struct column {
    size_t needed;
    size_t width; /* 0 if it is left out. */
    bool may_cut;
    bool spare;
};

static struct column *measure_columns(const struct table *table)
{
    struct column *columns = xcalloc(table->columns, sizeof *columns);

    for (size_t i = table->cells.count; i-- > 0;) {
        struct column *column = &columns[i % table->columns];
        size_t needed =
            i >= table->columns || column->needed ? text_width(table->cells.items[i]) : 0;
        column->width = column->needed = MAX(column->needed, needed);
    }
    for (size_t i = 0; i < table->columns; i++) {
        enum fit fit = i < table->fits.length ? (enum fit)table->fits.data[i] : FIT_CUT;
        columns[i].may_cut = fit == FIT_CUT || fit == FIT_SPARE_TEXT;
        columns[i].spare = fit == FIT_SPARE || fit == FIT_SPARE_TEXT;
    }
    return columns;
}

/* Sets the widths for when no text is wider than `most`, and gives the width of a line. */
static size_t cut_to(struct column *columns, size_t count, size_t most)
{
    size_t total = 0;

    for (struct column *column = columns; column < columns + count; column++) {
        if (!column->width)
            continue;
        column->width = column->may_cut ? MIN(column->needed, most) : column->needed;
        total += column->width + (total ? GAP : 0);
    }
    return total;
}

/* Spare columns go before text gets hard to read; the others only when nothing else helps. */
static void fit_columns(struct column *columns, size_t count, size_t room)
{
    size_t most = NARROWEST;

    for (size_t i = count; i-- > 1 && cut_to(columns, count, ROOMY) > room;)
        columns[i].width = columns[i].spare ? 0 : columns[i].width;
    for (size_t i = count; i-- > 1 && cut_to(columns, count, NARROWEST) > room;)
        columns[i].width = 0;
    while (most < room && cut_to(columns, count, most + 1) <= room)
        most++;
    cut_to(columns, count, most);
    columns[0].width = MIN(columns[0].width, room);
}

static const char *colour_of(const char *heading, const char *text)
{
    if (!text_equal(heading, "STATE"))
        return NULL;
    if (text_contains_any(text, WORDS("failed", "lost", "timeout")))
        return "31";
    return strstr(text, "running")                                               ? "36"
           : text_contains_any(text, WORDS("pending", "unsubmitted", "blocked")) ? "33"
           : strstr(text, "completed")                                           ? "32"
                                                                                 : NULL;
}

static void add_cell(struct strbuf *line, const char *text, size_t width, const char *colour)
{
    AUTO_FREE char *shown = text_fit(text, width);

    if (colour)
        strbuf_format(line, "\033[%sm", colour);
    strbuf_format(line, "%s%s%*s", shown, colour ? "\033[0m" : "",
                  (int)(width - text_width(shown) + GAP), "");
}

static void name_missing_columns(const struct table *table, const struct column *columns,
                                 size_t room, struct strvec *lines)
{
    AUTO_STRBUF names = {0};

    for (size_t i = 0; i < table->columns; i++) {
        if (columns[i].needed && !columns[i].width) {
            strbuf_separate(&names, ", ");
            strbuf_add_text(&names, table->cells.items[i]);
        }
    }
    AUTO_FREE char *line = xformat("(no room for %s)", strbuf_text(&names));
    if (names.length)
        strvec_add_owned(lines, text_fit(line, room));
}

/* A last cell that would be cut takes over the empty cells before it, from this column on. */
static size_t spill_start(const struct table *table, const struct column *columns, char **row)
{
    size_t last = table->columns - 1;
    size_t start = last;

    if (!columns[last].may_cut || text_width(row[last]) <= columns[last].width)
        return table->columns;
    while (start > 1 && (!*row[start - 1] || !columns[start - 1].width))
        start--;
    return start;
}

void table_format(const struct table *table, struct strvec *lines)
{
    struct terminal terminal = terminal_on(STDOUT_FILENO);
    AUTO_FREE struct column *columns = measure_columns(table);
    char **cells = table->cells.items;

    if (terminal.columns != SIZE_MAX)
        fit_columns(columns, table->columns, terminal.columns);
    for (size_t row = 0; row < table->cells.count; row += table->columns) {
        AUTO_STRBUF line = {0};
        size_t spill = row ? spill_start(table, columns, cells + row) : table->columns;
        size_t used = 0;
        for (size_t i = 0; i < spill; i++)
            used += columns[i].width ? columns[i].width + GAP : 0;
        for (size_t i = 0; i < spill; i++)
            if (columns[i].width)
                add_cell(&line, cells[row + i], columns[i].width,
                         !terminal.has_colour ? NULL
                         : row                ? colour_of(cells[i], cells[row + i])
                                              : "1");
        if (spill < table->columns && used < terminal.columns)
            add_cell(&line, cells[row + table->columns - 1], terminal.columns - used, NULL);
        while (line.length && line.data[line.length - 1] == ' ')
            strbuf_set_length(&line, line.length - 1);
        strvec_add_owned(lines, strbuf_take(&line));
    }
    name_missing_columns(table, columns, terminal.columns, lines);
}

void table_print(const struct table *table)
{
    AUTO_STRVEC lines = {0};

    table_format(table, &lines);
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.items[i]);
}

void print_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *printable = text_printable(text);
    puts(printable);
}

void print_json(const json_t *value)
{
    AUTO_STRBUF text = {0};

    json_write_public(&text, value);
    puts(text.data);
}
