/* The arrays that `ls --json` prints, as CSV in which a spreadsheet finds no formula. */
#pragma once

#include "client/view/row_list.h"

void csv_print_submissions(const json_t *submissions);
void csv_print_runs(const struct row_list *runs);
void csv_print_means(const struct row_list *groups);
