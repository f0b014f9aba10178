/* The order of rows, and questions about the arrays that `ls --json` prints. */
#pragma once

#include "client/view/row_list.h"

/*
 * By the list's `order`: a metric, a parameter or a field, or a metric's best value, best first.
 * "-KEY" reverses. NaN and missing values always go last.
 */
int row_list_sort(struct row_list *list, struct error *err);
/* The column that it has been sorted by, or -1. */
long row_list_order_column(const struct row_list *list);
/* As an array, one row at a time. */
void row_list_print_json(const struct row_list *list);

int rows_sort(json_t *rows, const char *key, struct error *err);
/* Adds every name that any of them has in `group`, such as "params". */
void rows_collect_names(const json_t *rows, const char *group, struct strvec *names);
