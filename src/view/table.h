/* Aligned columns. On a terminal they fit its width and may have colour; in a pipe they are plain.
 */
#pragma once

#include "base/json.h"

struct table {
    struct strvec cells;
    size_t columns;
};

#define AUTO_TABLE CLEANUP(table_free) struct table

/* The first row is the heading. A cell is text, whatever control characters it holds. */
void table_add(struct table *table, const char *text);
void table_add_owned(struct table *table, char *text);
void table_end_heading(struct table *table);
/* Leaves out columns that are empty below the heading. */
void table_print(const struct table *table);
void table_free(struct table *table);

/* One line on standard output, safe for a terminal. */
void print_line(const char *format, ...) PRINTF(1, 2);
void print_json(const json_t *value);
