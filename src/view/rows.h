/* Questions about the arrays that `ls --json` prints, and their order. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Do they differ in `key` of the member `group`? With no group, in their own `key`. */
bool rows_vary(const json_t *rows, const char *group, const char *key);
/* Adds every name that any of them has in `group`, such as "params". */
void rows_collect_names(const json_t *rows, const char *group, struct strvec *names);
/* By a metric, a parameter or a field; "-KEY" reverses. NaN and missing values always go last. */
int rows_sort(json_t *rows, const char *key, struct error *err);
