/* The tables of `ls`, from the arrays that `ls --json` prints. */
#pragma once

#include "view/table.h"

/* What tells runs, or groups of them, apart. */
struct columns {
    struct strvec params;
    struct strvec metrics; /* The most telling first. */
    bool with_name;
    bool with_command;
};

#define AUTO_COLUMNS CLEANUP(columns_free) struct columns

/* `sort` is the key that the rows are in the order of, or NULL. */
struct columns columns_choose(const json_t *rows, const char *sort);
void columns_free(struct columns *columns);

/* `trends` has a sparkline of the first metric for each run id; NULL unless the table is live. */
void listing_add_runs(struct table *table, const json_t *runs, const struct columns *columns,
                      const json_t *trends);
void listing_add_means(struct table *table, const json_t *groups, const struct columns *columns);

void listing_print_submissions(const json_t *submissions);
void listing_print_runs(const json_t *runs, const char *sort);
void listing_print_means(const json_t *groups, const char *sort);
