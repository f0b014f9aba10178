/*
 * The values of a sweep. `params` maps each name to a list of items; an item is a string, or
 * [first, last, width] for a range of integers, so a large sweep stays a small record.
 */
#pragma once

#include "base/json.h"

enum {
    SWEEP_MAX_RUNS = 1000000
};

long sweep_value_count(const json_t *items);
/* Counted from 0. The caller frees it. */
char *sweep_value_at(const json_t *items, long position);
/* The items as they would be typed: "1e-3,0..4". The caller frees it. */
char *sweep_format(const json_t *items);

/*
 * Values are equal as typed, since a program can tell 1 from 1.0 and 3.1 from 3.10. Only a fraction
 * in exponent form is respelled, 1e-2 as 0.01. The caller frees it.
 */
char *value_meaning(const char *value);
bool values_agree(const char *one, const char *other);
/* Whether one of the items means the same as `value`. */
bool sweep_has(const json_t *items, const char *value);
