/* Aligned columns. On a terminal they fit its width and may have colour; in a pipe, neither. */
#pragma once

#include "base/json.h"
#include "os/spool.h"

/* What becomes of a column when the terminal is too narrow. */
enum fit {
    FIT_CUT,        /* Its text is shortened. */
    FIT_WHOLE,      /* Ids and numbers, which would mislead if they were cut. */
    FIT_SPARE,      /* Whole, and among the first to be left out. */
    FIT_SPARE_TEXT, /* Shortened, and then among the first to be left out. */
};

struct table {
    struct column *columns;
    size_t count;
    size_t rows;            /* Below the headings. */
    size_t filled;          /* Cells of the last row. */
    struct strbuf last_row; /* A NUL ends each cell. */
    struct spool *earlier;  /* A line for each of the other rows. */
};

#define AUTO_TABLE CLEANUP(table_free) struct table

void table_begin_row(struct table *table);
/* Every row has the same headings in the same order. Control characters in a cell are escaped. */
void table_add(struct table *table, const char *heading, enum fit fit, const char *text);
void table_add_owned(struct table *table, const char *heading, enum fit fit, char *text);
/* Leaves out columns that are empty below the heading. */
void table_print(struct table *table);
/* Adds the lines that table_print would print. */
void table_format(struct table *table, struct strvec *lines);
void table_free(struct table *table);

/* One line on standard output, safe for a terminal. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_json(const json_t *value);
/* An array, an item at a time. */
void add_json_item(struct strbuf *out, const json_t *value, size_t position);
void print_json_item(const json_t *value, size_t position);
void print_json_end(size_t count);
