#include "client/view/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/view/terminal.h"

enum {
    GAP = 2,
    ROOMY = 28,
    NARROWEST = 12
};

struct column {
    char *heading;
    bool may_cut;
    bool spare;
    size_t needed;
    size_t width;     /* 0 if it is left out. */
    const char *cell; /* In the line that is being formatted. */
};

static void end_row(struct table *table)
{
    if (!table->last_row.length)
        return;
    strbuf_add_char(&table->last_row, '\n');
    spool_add(&table->earlier, table->last_row.data, table->last_row.length);
    table->last_row.length = 0;
}

void table_begin_row(struct table *table)
{
    end_row(table);
    table->rows++;
    table->filled = 0;
}

void table_add(struct table *table, const char *heading, enum fit fit, const char *text)
{
    size_t length = ascii_length(text = text ?: "");
    AUTO_FREE char *printable = text[length] ? text_printable(text) : NULL;
    size_t width = printable ? text_width(printable) : length;

    if (table->filled == table->count)
        *APPEND(table->columns, table->count) =
            (struct column){.heading = text_printable(heading),
                            .may_cut = fit == FIT_CUT || fit == FIT_SPARE_TEXT,
                            .spare = fit == FIT_SPARE || fit == FIT_SPARE_TEXT};
    struct column *column = &table->columns[table->filled++];
    strbuf_add(&table->last_row, printable ?: text, (printable ? strlen(printable) : length) + 1);
    if (width > column->needed)
        column->width = column->needed = MAX(width, text_width(column->heading));
}

void table_add_owned(struct table *table, const char *heading, enum fit fit, char *text)
{
    table_add(table, heading, fit, text);
    free(text);
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->columns[i].heading);
    free(table->columns);
    strbuf_free(&table->last_row);
    spool_free(&table->earlier);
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
    size_t used = text_width(text);
    AUTO_FREE char *cut = used > width ? text_fit(text, width) : NULL;
    size_t blanks = width - (cut ? text_width(cut) : used) + GAP;

    if (colour)
        strbuf_format(line, "\033[%sm%s\033[0m", colour, cut ?: text);
    else
        strbuf_add_text(line, cut ?: text);
    memset(strbuf_reserve(line, blanks), ' ', blanks);
    line->length += blanks;
}

static void put_line(const char *line, struct strvec *lines)
{
    if (lines)
        strvec_add(lines, line);
    else
        puts(line);
}

static void name_missing_columns(const struct table *table, size_t room, struct strvec *lines)
{
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].needed && !table->columns[i].width)
            strvec_add(&names, table->columns[i].heading);
    AUTO_FREE char *list = strvec_join(&names, ", ");
    AUTO_FREE char *line = xformat("(no room for %s)", list);
    AUTO_FREE char *fitted = text_fit(line, room);
    if (*list)
        put_line(fitted, lines);
}

/* A last cell that would be cut takes over the empty cells before it, from this column on. */
static size_t spill_start(const struct column *columns, size_t count)
{
    size_t start = count - 1;

    if (!columns[start].may_cut || text_width(columns[start].cell) <= columns[start].width)
        return count;
    while (start > 1 && (!*columns[start - 1].cell || !columns[start - 1].width))
        start--;
    return start;
}

static void format_line(const struct table *table, const struct terminal *terminal, bool is_heading,
                        struct strbuf *line)
{
    const struct column *columns = table->columns;
    size_t spill = is_heading ? table->count : spill_start(columns, table->count);
    size_t used = 0;

    line->length = 0;
    for (const struct column *column = columns; spill && column < columns + spill; column++) {
        if (!column->width)
            continue;
        add_cell(line, column->cell, column->width,
                 !terminal->has_colour ? NULL
                 : is_heading          ? "1"
                                       : colour_of(column->heading, column->cell));
        used += column->width + GAP;
    }
    if (spill < table->count && used < terminal->columns)
        add_cell(line, columns[table->count - 1].cell, terminal->columns - used, NULL);
    while (line->length && line->data[line->length - 1] == ' ')
        line->length--;
    strbuf_set_length(line, line->length);
}

void table_format(struct table *table, struct strvec *lines)
{
    struct terminal terminal = terminal_on(STDOUT_FILENO);
    AUTO_WINDOW window = {0};
    AUTO_STRBUF line = {0};

    end_row(table);
    if (terminal.columns != SIZE_MAX && table->count)
        fit_columns(table->columns, table->count, terminal.columns);
    for (size_t i = 0; i < table->count; i++)
        table->columns[i].cell = table->columns[i].heading;
    format_line(table, &terminal, true, &line);
    put_line(line.data, lines);
    struct spooled row = {.spool = table->earlier};
    for (const char *cell; (cell = spool_next_line(&row, &window));) {
        for (size_t i = 0; i < table->count; i++) {
            table->columns[i].cell = *cell == '\n' ? "" : cell;
            cell += *cell == '\n' ? 0 : strlen(cell) + 1;
        }
        format_line(table, &terminal, false, &line);
        put_line(line.data, lines);
    }
    name_missing_columns(table, terminal.columns, lines);
}

void table_print(struct table *table)
{
    table_format(table, NULL);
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

void add_json_item(struct strbuf *out, const json_t *value, size_t position)
{
    strbuf_add_char(out, position ? ',' : '[');
    json_write_public(out, value);
}

void print_json_item(const json_t *value, size_t position)
{
    AUTO_STRBUF text = {0};

    add_json_item(&text, value, position);
    fputs(text.data, stdout);
}

void print_json_end(size_t count)
{
    puts(count ? "]" : "[]");
}
