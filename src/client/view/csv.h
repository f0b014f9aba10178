/* The arrays that `ls --json` prints, as CSV in which a spreadsheet finds no formula. */
#pragma once

#include "client/view/row_list.h"

void csv_print_submissions(const json_t *submissions);
/* Runs, or their means. */
void csv_print_rows(const struct row_list *rows);

void csv_add_text(struct strbuf *line, const char *text);
void csv_print_line(const struct strvec *cells);
/* 42.01 beside 42.10, which a reader that takes ids for numbers would otherwise merge with 42.1. */
char *csv_run_id(struct row *row);
