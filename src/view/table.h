/*
 * Aligned columns. On a terminal they fit its width and may have colour; in a pipe they are plain.
 */
#pragma once

#include "base/json.h"

/* What becomes of a column when the terminal is too narrow. */
enum fit {
    FIT_CUT,        /* Its text is shortened. This is what a plain heading gets. */
    FIT_WHOLE,      /* Ids and numbers, which would mislead if they were cut. */
    FIT_SPARE,      /* Whole, and among the first to be left out. */
    FIT_SPARE_TEXT, /* Shortened, and then among the first to be left out. */
};

struct table {
    struct strvec cells;
    size_t columns;
    struct strbuf fits; /* A byte for each heading, as far as they have one. */
};

#define AUTO_TABLE CLEANUP(table_free) struct table

/* The first row is the heading. A cell is text, whatever control characters it holds. */
void table_add(struct table *table, const char *text);
void table_add_owned(struct table *table, char *text);
void table_add_heading(struct table *table, const char *text, enum fit fit);
void table_end_heading(struct table *table);
/* Leaves out columns that are empty below the heading. */
void table_print(const struct table *table);
/* Adds the lines that table_print would print. */
void table_format(const struct table *table, struct strvec *lines);
void table_free(struct table *table);

/* One line on standard output, safe for a terminal. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_json(const json_t *value);
