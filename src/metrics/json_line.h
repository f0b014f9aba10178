/*
 * One line of a metrics file. It has a reader of its own because Python writes NaN, which is not
 * JSON, and because a report reads millions of these lines.
 */
#pragma once

#include "base/json.h"

struct metric_field {
    size_t name_at;    /* In `names`. A nested object's members are named "outer/inner". */
    const char *value; /* In the line: a number, NaN, an infinity, or a string with its quotes. */
    size_t length;
};

/* Zeroed means empty. Using one for many lines saves allocations. */
struct metric_line {
    struct metric_field *fields;
    size_t count;
    size_t capacity;
    struct strbuf names;
    struct strbuf prefix;
};

/* Leaves no fields unless `text` is a whole object. Lists, booleans and nulls are passed over. */
void metric_line_parse(struct metric_line *line, const char *text);
void metric_line_free(struct metric_line *line);

const char *metric_line_name(const struct metric_line *line, size_t position);
/* NULL for a string that is malformed. */
json_t *metric_field_value(const struct metric_field *field);
/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
json_t *metric_number(double value);
/* The other way. False for anything else. */
bool metric_as_number(const json_t *value, double *number);
