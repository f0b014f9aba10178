/*
 * A `metrics` pattern: a regular expression as Python's users write it, whose first group holds a
 * number. It is translated to POSIX's form, and what has no equal there is refused.
 */
#pragma once

#include <regex.h>

#include "base/error.h"

struct metric_pattern {
    regex_t regex;
    bool compiled;
    size_t group;
    char *literal; /* Every match holds this text, so other lines need no closer look. */
};

int metric_pattern_compile(struct metric_pattern *pattern, const char *text, struct error *err);
void metric_pattern_free(struct metric_pattern *pattern);
/* False unless the first match in `line` has a number at the start of its group. */
bool metric_pattern_match(const struct metric_pattern *pattern, const char *line, double *value);
