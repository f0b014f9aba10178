#include "config/cases_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/regex.h"
#include "base/text.h"
#include "config/cases.h"
#include "core/hydra.h"

enum {
    MOST_COLUMNS = 1000,
    MOST_TITLE_ROWS = 20
};

/* How numbers with a comma are told apart: 0,1 and 1,5E-03; 1,500 and 1.500; 1,234.5. */
enum spelling {
    SURE_DECIMAL_COMMA,
    MAYBE_DECIMAL_COMMA,
    MAYBE_GROUPED_BY_POINT,
    GROUPED,
    FAILED_FORMULA,
    SPELLING_COUNT
};

static const char *const patterns[SPELLING_COUNT] = {
    "^[-+]?(0,\\d+|\\d+,\\d+e[-+]?\\d+)$",
    "^[-+]?\\d+,\\d+(e[-+]?\\d+)?$",
    "^[-+]?[1-9]\\d{0,2}\\.\\d{3}$",
    ("^[-+]?[1-9]\\d{0,2}((,\\d{3}){2,}|(,\\d{3})+\\.\\d+|(\\.\\d{3})+,\\d+|"
     "(('|\\xc2\\xa0|\\xe2\\x80[\\xaf\\x99])\\d{3})+([.,]\\d+)?)$"),
    "^#(N/A|[A-Z/0]+[!?])$",
};

struct table {
    struct node *rows; /* Lists of cells. None is all empty. */
    char separator;
    bool has_decimal_commas;
    struct regex *spellings[SPELLING_COUNT];
    struct error *err;
};

static void table_free(struct table *table)
{
    node_release(&table->rows);
    for (size_t i = 0; i < SPELLING_COUNT; i++)
        regex_free(table->spellings[i]);
}

static bool is_spelled(const struct table *table, enum spelling spelling, const char *text)
{
    return regex_match(table->spellings[spelling], text, strlen(text));
}

/* With no-break spaces, which come with text that is pasted. */
static char *trim(char *cell)
{
    while (text_after(text_trim(cell), "\u00a0"))
        cell += strlen("\u00a0");
    while (text_ends_with(text_trim(cell), "\u00a0"))
        cell[strlen(cell) - strlen("\u00a0")] = '\0';
    return cell;
}

/* The one that cuts the first line of nothing but names into several. */
static char separator_of(const char *text)
{
    if (text_after(text, "sep=") && text[4] && text[5] == '\n')
        return text[4];
    for (int row = 0; *text && row <= MOST_TITLE_ROWS; row++) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            AUTO_FREE char *line = xstrndup(text, strcspn(text, "\n"));
            size_t names = 0;
            size_t others = 0;
            for (char *rest = line; rest;) {
                const char *cell = trim(csv_take_cell(&rest, *separator));
                names += hydra_is_name(cell);
                others += *cell && !hydra_is_name(cell);
            }
            if (names > 1 && !others)
                return *separator;
        }
        text += strcspn(text, "\n");
        text += strspn(text, "\n");
    }
    return ',';
}

static size_t count_filled(const struct node *row)
{
    size_t count = 0;

    for (size_t i = 0; i < row->count; i++)
        count += row->children[i] && *row->children[i]->text;
    return count;
}

static int add_row(struct table *table, char *line, const char *where)
{
    AUTO_NODE *row = node_new(NODE_LIST, NULL, where);

    for (const char *c = line; *c; c += utf8_decode(c, strnlen(c, 4), &(uint32_t){0}))
        if (!utf8_decode(c, strnlen(c, 4), &(uint32_t){0}))
            return node_error(row, table->err, "this is not UTF-8; save the file as CSV in UTF-8");
    if (text_after(line, "# ") || (!table->rows->count && text_after(line, "sep=")))
        return 0;
    for (char *rest = line; rest && row->count <= MOST_COLUMNS;)
        node_add(row, node_new(NODE_TEXT, trim(csv_take_cell(&rest, table->separator)), where));
    if (row->count > MOST_COLUMNS || table->rows->count > MOST_CASES + MOST_TITLE_ROWS ||
        table->rows->weight > SOURCE_MAX_NODES)
        return node_error(row, table->err,
                          "a table has at most %d rows, %d columns and %d cells; list such jobs "
                          "with --commands",
                          MOST_CASES, MOST_COLUMNS, SOURCE_MAX_NODES);
    if (count_filled(row))
        node_add(table->rows, TAKE(row));
    return 0;
}

static int read_rows(struct table *table, const char *path, const char *text)
{
    for (size_t number = 1; *text; number++) {
        const char *end = csv_row_end(text, table->separator);
        AUTO_FREE char *where = xformat("%s:%zu", path, number);
        if (!end)
            return error_usage(table->err, "%s: a quote is never closed", where);
        AUTO_FREE char *line = xstrndup(text, (size_t)(end - text));
        if (add_row(table, line, where) < 0)
            return -1;
        for (; text < end; text++)
            number += *text == '\n';
        text += *text != '\0';
    }
    return 0;
}

/* Rows of one cell above a wider one are titles. */
static size_t find_header(const struct node *rows)
{
    for (size_t i = 0; i < MIN(rows->count, MOST_TITLE_ROWS); i++) {
        const struct node *row = rows->children[i];
        size_t names = 0;
        for (size_t j = 0; j < row->count; j++)
            names += hydra_is_name(row->children[j]->text);
        if (count_filled(row) > 1)
            return names == count_filled(row) ? i : 0;
    }
    return 0;
}

static int check_header(const struct node *header, struct error *err)
{
    AUTO_STRVEC seen = {0};

    for (size_t i = 0; i < header->count; i++) {
        const char *name = header->children[i]->text;
        if (*name && !hydra_is_name(name))
            return node_error(header, err,
                              "'%s' cannot name a parameter; the first row has the names, in "
                              "letters, digits and _",
                              name);
        if (*name && strvec_has(&seen, name))
            return node_error(header, err, "two columns are named '%s'; remove one", name);
        strvec_add(&seen, name);
    }
    return 0;
}

static void find_decimal_commas(struct table *table, size_t first)
{
    for (size_t i = first; table->separator != ',' && i < table->rows->count; i++) {
        const struct node *row = table->rows->children[i];
        for (size_t j = 0; j < row->count && !table->has_decimal_commas; j++) {
            const char *text = row->children[j]->text;
            table->has_decimal_commas = is_spelled(table, SURE_DECIMAL_COMMA, text);
            if (table->has_decimal_commas)
                note("%s: %s has a decimal comma, so all numbers are read that way", row->where,
                     text);
        }
    }
}

static int read_cell(const struct table *table, struct node *cell)
{
    char *text = cell->text;
    bool may_be_decimal = is_spelled(table, MAYBE_DECIMAL_COMMA, text);

    if (is_spelled(table, FAILED_FORMULA, text))
        return node_error(cell, table->err, "%s is a formula that has failed", text);
    if (is_spelled(table, GROUPED, text) ||
        (table->has_decimal_commas ? is_spelled(table, MAYBE_GROUPED_BY_POINT, text)
                                   : may_be_decimal))
        return node_error(cell, table->err,
                          "%s can be read in several ways; write a number as 1500 or 0.5, and a "
                          "comma that is text as \\,",
                          text);
    if (may_be_decimal)
        *strchr(text, ',') = '.';
    for (char *escape = text; (escape = strstr(escape, "\\,")); escape++)
        memmove(escape, escape + 1, strlen(escape));
    cell->quoted = true;
    return 0;
}

static struct node *read_case(const struct table *table, const struct node *header,
                              const struct node *row)
{
    AUTO_NODE *map = node_new(NODE_MAP, NULL, row->where);
    size_t repeated = 0;

    for (size_t i = 0; i < MAX(row->count, header->count); i++) {
        struct node *name = i < header->count ? header->children[i] : NULL;
        struct node *cell = i < row->count ? row->children[i] : NULL;
        if (!cell && name && *name->text)
            return node_refuse(row, table->err, "this row ends before the column '%s'", name->text);
        if (!cell || !*cell->text)
            continue;
        if (!name || !*name->text)
            return node_refuse(row, table->err,
                               "'%s' is in column %zu, which has no name; name or remove that, "
                               "and quote a value that holds the separator",
                               cell->text, i + 1);
        if (read_cell(table, cell) < 0)
            return NULL;
        repeated += text_equal(name->text, cell->text);
        node_add(map, node_share(name));
        node_add(map, node_share(cell));
    }
    return repeated == count_filled(header)
               ? node_refuse(row, table->err, "the names are repeated here; remove the row")
               : TAKE(map);
}

struct node *cases_table_read(const char *path, const char *text, struct error *err)
{
    CLEANUP(table_free)
    struct table table = {node_new(NODE_LIST, NULL, path), separator_of(text), .err = err};
    AUTO_NODE *cases = node_new(NODE_LIST, NULL, path);

    for (size_t i = 0; i < SPELLING_COUNT; i++)
        if (!(table.spellings[i] = regex_new(patterns[i], REGEX_SEARCH, err)))
            return NULL;
    if (read_rows(&table, path, text) < 0)
        return NULL;
    size_t top = find_header(table.rows);
    if (table.rows->count < top + 2)
        return node_refuse(cases, err, "expected a row of names, and a row for each case");
    const struct node *header = table.rows->children[top];
    if (check_header(header, err) < 0)
        return NULL;
    if (top)
        note("%s: taking this row for the names, and what is above it for a title", header->where);
    find_decimal_commas(&table, top + 1);
    for (size_t i = top + 1; i < table.rows->count; i++) {
        struct node *one = read_case(&table, header, table.rows->children[i]);
        if (!one)
            return NULL;
        node_add(cases, one);
    }
    return TAKE(cases);
}
