/* What is named after a run's parameters: its folder and its log files. Results are owned. */
#pragma once

#include "core/plan.h"

/* The run's parameters, with {name} and {id} where no parameter is so called. */
json_t *naming_values(const struct plan *plan, long index, const json_t *settings);
/* `dir`, filled in. NULL if the run has none. */
char *naming_dir(const struct plan *plan, long index);
/* The folders of a path that come before its first {placeholder}; all of it if it has none. */
char *naming_fixed_part(const char *path);
/* The first {placeholder} of `text` that `values` lack, without its braces; or NULL. */
char *naming_unknown(const char *text, const json_t *values);
