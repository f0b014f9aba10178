/* The tables of `ls`. */
#pragma once

#include "client/view/digest.h"
#include "client/view/row_value.h"
#include "client/view/table.h"

/* What tells runs, or groups of them, apart. */
struct columns {
    size_t *positions; /* In the list: differences, parameters, then metrics by how telling. */
    size_t count;
    size_t first_metric;
    struct strvec left_out; /* Metrics. */
    bool with_name;
    bool with_command;
};

#define AUTO_COLUMNS CLEANUP(columns_free) struct columns

struct columns columns_choose(const struct row_list *list);
void columns_free(struct columns *columns);
/* A line that names the metrics which have no column, or NULL. */
char *columns_left_out(const struct columns *columns);

/* A run, or a group. `trend` is a sparkline of the first metric; NULL unless the table is live. */
void listing_add_row(struct table *table, struct row *row, const struct columns *columns,
                     const char *trend);
/* Rounded, and a mean with its deviation. NULL if there is no value. */
char *value_in_words(const struct row *row, const struct row_value *value, bool is_document);
/* Says what the table does not show. */
void listing_note_unseen(const struct row_list *list, const struct columns *columns,
                         bool is_document);

void listing_print_submissions(const struct digests *submissions);
/* Or their means. */
void listing_print_runs(const struct row_list *list);
