#include "client/view/csv.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/view/printing.h"
#include "client/view/row_value.h"
#include "client/view/rows.h"
#include "client/view/terminal.h"

/* A column's value is row[group][key][member], less the parts that are NULL. */
struct sheet {
    const struct row_list *rows;
    struct strvec headings;
    struct source {
        const char *group;
        char *key;
        const char *member;
    } * sources;
    size_t count;
};

static void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++)
        free(sheet->sources[i].key);
    free(sheet->sources);
    strvec_free(&sheet->headings);
}

#define AUTO_SHEET CLEANUP(sheet_free) struct sheet

/* A name that is taken gets its group in front: a parameter "name" is "params.name". */
static void add_column(struct sheet *sheet, const char *group, const char *key, const char *member)
{
    char *heading = xformat("%s%s%s", key, member ? "_" : "", member ? member : "");

    while (group && strvec_has(&sheet->headings, heading))
        string_replace(&heading, xformat("%s.%s", group, heading));
    strvec_add_owned(&sheet->headings, heading);
    *APPEND(sheet->sources, sheet->count) = (struct source){group, xstrdup(key), member};
}

static void add_fields(struct sheet *sheet, const char *const *keys)
{
    for (; *keys; keys++)
        add_column(sheet, NULL, *keys, NULL);
}

static void add_group(struct sheet *sheet, enum row_group group)
{
    AUTO_STRVEC names = {0};

    row_list_names(sheet->rows, group, &names);
    for (size_t i = 0; i < names.count; i++)
        add_column(sheet, row_group_keys[group], names.items[i], NULL);
}

static bool is_plain_number(const char *text)
{
    char *end;

    strtod(text, &end);
    return !*end && !text[strspn(text, "0123456789+-.eE")];
}

/* A spreadsheet works out a cell that starts like a formula, unless an apostrophe comes first. */
void csv_add_text(struct strbuf *line, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    bool like_formula = first && strchr("=+-@", first) && !is_plain_number(text);
    const char *quote = like_formula || strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    AUTO_FREE char *printable =
        text[ascii_length(text)] && isatty(STDOUT_FILENO) ? text_printable(text) : NULL;

    strbuf_add_text(line, like_formula ? "\"'" : quote);
    for (const char *c = printable ? printable : text; *c; c++) {
        /* The file may yet be shown on a terminal. In UTF-8 the upper controls take two bytes. */
        bool is_upper = *c == '\xc2' && ((unsigned char)c[1] & 0xe0) == 0x80;
        if (is_upper || (iscntrl((unsigned char)*c) && !strchr("\t\r\n", *c)))
            strbuf_format(line, "\\x%02x", (unsigned char)*(c += is_upper));
        else if (*c == '"')
            strbuf_add_text(line, "\"\"");
        else
            strbuf_add_char(line, *c);
    }
    strbuf_add_text(line, quote);
}

static void add_line(struct strbuf *out, const struct strvec *cells)
{
    size_t start = out->length;

    for (size_t i = 0; i < cells->count; i++) {
        strbuf_add_text(out, i ? "," : "");
        csv_add_text(out, cells->items[i]);
    }
    /* An empty line is no row. */
    strbuf_add_text(out, out->length > start ? "\n" : "\"\"\n");
}

void csv_print_line(const struct strvec *cells)
{
    AUTO_STRBUF line = {0};

    add_line(&line, cells);
    fputs(line.data, stdout);
}

char *csv_run_id(struct row *row)
{
    const char *id = row_cell(row, ROW_ID).text ?: "";
    const char *index = strrchr(id, '.');

    if (!row->source->sub || strchr(id, ':'))
        return xstrdup(id);
    int width = snprintf(NULL, 0, "%ld", row->source->sub->plan.run_count);
    return xformat("%.*s.%0*ld", (int)(index - id), id, width, row->source->index);
}

static void add_value(struct strvec *cells, const json_t *value)
{
    strvec_add_owned(cells, row_value_of_json(value).text ?: xstrdup(""));
}

static void print_row(struct row *row, size_t position, struct strbuf *out, const void *context)
{
    const struct sheet *sheet = context;
    AUTO_JSON *described = row_describe(row);
    AUTO_STRVEC cells = {0};

    (void)position;
    for (size_t i = 0; i < sheet->count; i++) {
        const struct source *source = &sheet->sources[i];
        const json_t *value = json_object_get(
            source->group ? json_object_get(described, source->group) : described, source->key);
        add_value(&cells, source->member ? json_object_get(value, source->member) : value);
    }
    add_line(out, &cells);
}

static void print_sheet(const struct sheet *sheet)
{
    csv_print_line(&sheet->headings);
    row_list_print(sheet->rows, print_row, sheet);
}

void csv_print_submissions(const json_t *submissions)
{
    AUTO_ROW_LIST rows = {0};
    AUTO_SHEET sheet = {.rows = &rows};
    AUTO_STRVEC states = {0};

    row_list_add_described(&rows, submissions);
    rows_collect_names(submissions, "counts", &states);
    add_fields(&sheet, WORDS("id", "name", "submitted", "profile", "project", "command_line"));
    for (size_t i = 0; i < states.count; i++)
        add_column(&sheet, "counts", states.items[i], NULL);
    print_sheet(&sheet);
}

/* A mean is followed by its deviation. */
static void print_chosen(const struct row_list *rows)
{
    const struct strvec *names = &rows->style.names;
    AUTO_FREE bool *has_spread = xcalloc(names->count, sizeof *has_spread);
    AUTO_STRVEC cells = {0};
    AUTO_ROW row = {.list = rows};

    for (size_t i = 0; i < names->count; i++) {
        for (size_t at = 0; rows->is_of_means && !has_spread[i] && at < rows->count; at++) {
            row_read(&row, at);
            AUTO_ROW_VALUE value = row_value(&row, names->items[i]);
            has_spread[i] = value.spread;
        }
        strvec_add(&cells, names->items[i]);
        if (has_spread[i])
            strvec_format(&cells, "%s_stdev", names->items[i]);
    }
    csv_print_line(&cells);
    for (size_t at = 0; at < rows->count; at++) {
        row_read(&row, at);
        strvec_free(&cells);
        for (size_t i = 0; i < names->count; i++) {
            AUTO_ROW_VALUE value = row_value(&row, names->items[i]);
            bool is_id =
                value.origin == OF_FIELDS && words_find(WORDS("id", "run"), value.key) >= 0;
            strvec_add_owned(&cells, is_id ? csv_run_id(&row) : xstrdup(value.text ?: ""));
            if (has_spread[i])
                add_value(&cells, json_object_get(value.spread, "stdev"));
        }
        csv_print_line(&cells);
    }
}

static void add_config(struct sheet *sheet)
{
    AUTO_JSON *all = json_object();
    AUTO_ROW row = {.list = sheet->rows};
    const char *name;
    json_t *value;

    for (size_t i = 0; i < sheet->rows->count; i++) {
        row_read(&row, i);
        json_object_update(all, (json_t *)row_config(&row));
    }
    json_object_foreach (all, name, value) {
        strvec_format(&sheet->headings, "config.%s", name);
        *APPEND(sheet->sources, sheet->count) = (struct source){"config", xstrdup(name), NULL};
    }
}

/* There is no "id", because a spreadsheet would read 42.10 as 42.1. */
static void print_runs(const struct row_list *runs)
{
    AUTO_SHEET sheet = {.rows = runs};

    add_fields(&sheet, WORDS("submission", "index", "name", "state", "exit_code", "reason",
                             "attempts", "elapsed", "gpu_hours", "job_id", "dir", "command"));
    add_group(&sheet, ROW_PARAMS);
    add_group(&sheet, ROW_METRICS);
    add_group(&sheet, ROW_DIFFERS);
    add_config(&sheet);
    print_sheet(&sheet);
}

static void print_means(const struct row_list *groups)
{
    AUTO_SHEET sheet = {.rows = groups};
    AUTO_STRVEC metrics = {0};

    add_fields(&sheet, WORDS("name", "runs", "counted"));
    add_group(&sheet, ROW_PARAMS);
    add_group(&sheet, ROW_DIFFERS);
    row_list_names(groups, ROW_METRICS, &metrics);
    for (size_t i = 0; i < metrics.count; i++) {
        add_column(&sheet, "metrics", metrics.items[i], NULL);
        for (const char *const *member = WORDS("stdev", "min", "max", "count"); *member; member++)
            add_column(&sheet, "spread", metrics.items[i], *member);
    }
    print_sheet(&sheet);
}

void csv_print_rows(const struct row_list *rows)
{
    (rows->style.names.count ? print_chosen : rows->is_of_means ? print_means : print_runs)(rows);
}
