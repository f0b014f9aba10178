#include "client/view/csv.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/view/rows.h"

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
static void put_text(const char *text, bool to_terminal)
{
    AUTO_FREE char *printable = to_terminal ? text_printable(text) : NULL;
    char first = text[strspn(text, " \t\r\n")];
    bool like_formula = first && strchr("=+-@", first) && !is_plain_number(text);
    const char *quote = like_formula || strpbrk(text, ",;\"\t\r\n") ? "\"" : "";

    printf("%s%s", quote, like_formula ? "'" : "");
    for (const char *c = printable ? printable : text; *c; c++) {
        /* The file may yet be shown on a terminal. In UTF-8 the upper controls take two bytes. */
        bool is_upper = *c == '\xc2' && ((unsigned char)c[1] & 0xe0) == 0x80;
        if (is_upper || (iscntrl((unsigned char)*c) && !strchr("\t\r\n", *c)))
            printf("\\x%02x", (unsigned char)*(c += is_upper));
        else if (*c == '"')
            fputs("\"\"", stdout);
        else
            putchar(*c);
    }
    fputs(quote, stdout);
}

/* A list stands for its length. */
static void put_value(const json_t *value, bool to_terminal)
{
    AUTO_STRBUF text = {0};

    if (json_is_string(value))
        put_text(json_string_value(value), to_terminal);
    else if (json_is_array(value))
        printf("%zu", json_array_size(value));
    else if (json_is_number(value))
        json_write_public(&text, value);
    fputs(strbuf_text(&text), stdout);
}

static void print_sheet(const struct sheet *sheet)
{
    bool to_terminal = isatty(STDOUT_FILENO);
    AUTO_ROW row = {.list = sheet->rows};

    for (size_t i = 0; i < sheet->count; i++) {
        put_text(sheet->headings.items[i], to_terminal);
        putchar(i + 1 < sheet->count ? ',' : '\n');
    }
    for (size_t position = 0; position < sheet->rows->count; position++) {
        row_read(&row, position);
        AUTO_JSON *described = row_describe(&row);
        for (size_t i = 0; i < sheet->count; i++) {
            const struct source *source = &sheet->sources[i];
            const json_t *value = json_object_get(
                source->group ? json_object_get(described, source->group) : described, source->key);
            put_value(source->member ? json_object_get(value, source->member) : value, to_terminal);
            putchar(i + 1 < sheet->count ? ',' : '\n');
        }
    }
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

/* There is no "id", because a spreadsheet would read 42.10 as 42.1. */
void csv_print_runs(const struct row_list *runs)
{
    AUTO_SHEET sheet = {.rows = runs};

    add_fields(&sheet, WORDS("submission", "index", "name", "state", "exit_code", "reason",
                             "attempts", "elapsed", "gpu_hours", "job_id", "dir", "command"));
    add_group(&sheet, ROW_PARAMS);
    add_group(&sheet, ROW_METRICS);
    add_group(&sheet, ROW_DIFFERS);
    print_sheet(&sheet);
}

void csv_print_means(const struct row_list *groups)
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
