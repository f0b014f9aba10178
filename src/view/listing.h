/* The tables of `ls`, from the arrays that `ls --json` prints. */
#pragma once

#include "base/error.h"
#include "base/json.h"

void listing_print_submissions(const json_t *submissions);
void listing_print_runs(const json_t *runs);
/* By a field, a parameter or a metric; "-KEY" reverses. NaN and missing values go last either way.
 */
int listing_sort(json_t *rows, const char *key, struct error *err);
