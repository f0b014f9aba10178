#include "view/table.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"

enum {
    GAP = 2,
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

void table_end_heading(struct table *table)
{
    table->columns = table->cells.count;
}

void table_free(struct table *table)
{
    strvec_free(&table->cells);
}

static size_t character_width(uint32_t code)
{
    bool wide = (code >= 0x1100 && code <= 0x115f) || (code >= 0x2e80 && code <= 0xd7a3) ||
                (code >= 0xff00 && code <= 0xff60) || code >= 0x1f300;

    return code >= 0x300 && code <= 0x36f ? 0 : 1 + (size_t)wide;
}

/* The width of as much of `text` as fits in `room`; `bytes` receives its length. */
static size_t measure(const char *text, size_t room, size_t *bytes)
{
    size_t width = 0;
    uint32_t code;

    for (*bytes = 0; text[*bytes]; width += character_width(code)) {
        size_t length = utf8_decode(text + *bytes, 4, &code);
        if (width + character_width(code) > room)
            break;
        *bytes += MAX(length, 1);
    }
    return width;
}

static void fit_terminal(size_t *widths, size_t columns)
{
    struct winsize window;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || !window.ws_col)
        return;
    for (;;) {
        size_t total = 0;
        size_t widest = 0;
        for (size_t i = 0; i < columns; i++) {
            total += widths[i] ? widths[i] + GAP : 0;
            widest = widths[i] >= widths[widest] ? i : widest;
        }
        if (total <= (size_t)window.ws_col + GAP || widths[widest] <= NARROWEST)
            return;
        widths[widest]--;
    }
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
    size_t bytes;
    size_t used = measure(text, width, &bytes);
    bool cut = text[bytes];

    if (cut)
        used = measure(text, width - 2, &bytes) + 2;
    if (colour)
        strbuf_format(line, "\033[%sm", colour);
    strbuf_format(line, "%.*s%s%s%*s", (int)bytes, text, cut ? ".." : "", colour ? "\033[0m" : "",
                  (int)(width - used + GAP), "");
}

void table_print(const struct table *table)
{
    AUTO_FREE size_t *widths = xcalloc(table->columns, sizeof *widths);
    bool coloured =
        isatty(STDOUT_FILENO) && !env_own("NO_COLOR") && !text_equal(env_own("TERM"), "dumb");
    char **cells = table->cells.items;
    size_t bytes;

    for (size_t i = table->cells.count; i-- > 0;) {
        size_t *width = &widths[i % table->columns];
        size_t needed = i >= table->columns || *width ? measure(cells[i], SIZE_MAX, &bytes) : 0;
        *width = MAX(*width, needed);
    }
    fit_terminal(widths, table->columns);
    for (size_t row = 0; row < table->cells.count; row += table->columns) {
        AUTO_STRBUF line = {0};
        for (size_t i = 0; i < table->columns; i++)
            if (widths[i])
                add_cell(&line, cells[row + i], widths[i],
                         !coloured ? NULL
                         : row     ? colour_of(cells[i], cells[row + i])
                                   : "1");
        while (line.length && line.data[line.length - 1] == ' ')
            strbuf_set_length(&line, line.length - 1);
        puts(strbuf_text(&line));
    }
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
