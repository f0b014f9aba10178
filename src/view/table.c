#include "view/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "view/terminal.h"

enum {
    GAP = 2,
    ROOMY = 28,
    NARROWEST = 12
};

struct column {
    struct strvec cells; /* The first is the heading. */
    bool may_cut;
    bool spare;
    size_t needed;
    size_t width; /* 0 if it is left out. */
};

void table_begin_row(struct table *table)
{
    table->rows++;
    table->filled = 0;
}

void table_add(struct table *table, const char *heading, enum fit fit, const char *text)
{
    if (table->filled == table->count)
        *APPEND(table->columns, table->count) =
            (struct column){.may_cut = fit == FIT_CUT || fit == FIT_SPARE_TEXT,
                            .spare = fit == FIT_SPARE || fit == FIT_SPARE_TEXT};
    struct column *column = &table->columns[table->filled++];
    if (!column->cells.count)
        strvec_add_owned(&column->cells, text_printable(heading));
    strvec_add_owned(&column->cells, text_printable(text ? text : ""));
    size_t width = text_width(column->cells.items[table->rows]);
    if (width > column->needed)
        column->width = column->needed = MAX(width, text_width(column->cells.items[0]));
}

void table_add_owned(struct table *table, const char *heading, enum fit fit, char *text)
{
    table_add(table, heading, fit, text);
    free(text);
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        strvec_free(&table->columns[i].cells);
    free(table->columns);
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

static void name_missing_columns(const struct table *table, size_t room, struct strvec *lines)
{
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].needed && !table->columns[i].width)
            strvec_add(&names, table->columns[i].cells.items[0]);
    AUTO_FREE char *list = strvec_join(&names, ", ");
    AUTO_FREE char *line = xformat("(no room for %s)", list);
    if (*list)
        strvec_add_owned(lines, text_fit(line, room));
}

/* A last cell that would be cut takes over the empty cells before it, from this column on. */
static size_t spill_start(const struct column *columns, size_t count, size_t row)
{
    size_t start = count - 1;

    if (!columns[start].may_cut ||
        text_width(columns[start].cells.items[row]) <= columns[start].width)
        return count;
    while (start > 1 && (!*columns[start - 1].cells.items[row] || !columns[start - 1].width))
        start--;
    return start;
}

void table_format(struct table *table, struct strvec *lines)
{
    struct terminal terminal = terminal_on(STDOUT_FILENO);
    struct column *columns = table->columns;

    if (terminal.columns != SIZE_MAX && table->count)
        fit_columns(columns, table->count, terminal.columns);
    for (size_t row = 0; row <= table->rows; row++) {
        AUTO_STRBUF line = {0};
        size_t spill = row ? spill_start(columns, table->count, row) : table->count;
        size_t used = 0;
        for (size_t i = 0; i < spill; i++) {
            char **cells = columns[i].cells.items;
            const char *colour = row ? colour_of(cells[0], cells[row]) : "1";
            if (!columns[i].width)
                continue;
            add_cell(&line, cells[row], columns[i].width, terminal.has_colour ? colour : NULL);
            used += columns[i].width + GAP;
        }
        if (spill < table->count && used < terminal.columns)
            add_cell(&line, columns[table->count - 1].cells.items[row], terminal.columns - used,
                     NULL);
        while (line.length && line.data[line.length - 1] == ' ')
            strbuf_set_length(&line, line.length - 1);
        strvec_add_owned(lines, strbuf_take(&line));
    }
    name_missing_columns(table, terminal.columns, lines);
}

void table_print(struct table *table)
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
