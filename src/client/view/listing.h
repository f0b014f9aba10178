/* The tables of `ls`. */
#pragma once

#include "client/view/digest.h"
#include "client/view/row_list.h"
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

/* `trend` is a sparkline of the first metric; NULL unless the table is live. */
void listing_add_run(struct table *table, const struct row *row, const struct columns *columns,
                     const char *trend);
void listing_add_group(struct table *table, const struct row *row, const struct columns *columns);

void listing_print_submissions(const struct digests *submissions);
void listing_print_runs(const struct row_list *runs);
void listing_print_means(const struct row_list *groups);
