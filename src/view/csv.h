/* The arrays that `ls --json` prints, as CSV in which a spreadsheet finds no formula. */
#pragma once

#include "base/json.h"

void csv_print_submissions(const json_t *submissions);
void csv_print_runs(const json_t *runs);
void csv_print_means(const json_t *groups);
