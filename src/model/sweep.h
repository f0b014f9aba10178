/*
 * The points of a sweep. `params` maps each name to a list of items; an item is a string, or
 * [first, last, width] for a range of integers, so a large sweep stays a small record.
 */
#pragma once

#include "base/json.h"

enum {
    SWEEP_MAX_RUNS = 1000000
};

long sweep_value_count(const json_t *items);
/* The number of points, or more than SWEEP_MAX_RUNS. Names in `zip` advance together. */
long sweep_size(const json_t *settings);
/* Each name's value at `point`, counted from 0 with the last name varying fastest. */
json_t *sweep_point(const json_t *settings, long point);
/*
 * The same as positions among each name's values, and back. Names that `settings` lacks are passed
 * over.
 */
json_t *sweep_positions(const json_t *settings, long point);
long sweep_point_at(const json_t *settings, const json_t *positions);
/* The items as they would be typed: "1e-3,0..4". The caller frees it. */
char *sweep_format(const json_t *items);
