/*
 * What a search draws from: the parameters that are distributions or lists. A point is one number
 * for each: the value itself, or its position in the list. Pure.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum scale {
    SCALE_LINEAR,
    SCALE_LOG,
    SCALE_WHOLE,
    SCALE_CHOICE, /* Its values have no order. */
};

struct dimension {
    const char *name;
    enum scale scale;
    double low; /* Both are included. */
    double high;
    const json_t *list; /* Items as in sweep.h; NULL for a distribution. */
};

struct space {
    struct dimension *dimensions;
    size_t count;
};

#define AUTO_SPACE CLEANUP(space_free) struct space

void space_free(struct space *space);
/* Borrows `params`. Those with one plain value are no part of the space. */
int space_read(struct space *space, const json_t *params, struct error *err);
/* Under `samples`, would a parameter with these items differ from run to run? */
bool space_takes(const json_t *items);
/* The same in a stage with these settings, be it a search or a grid. */
bool parameter_varies(const json_t *settings, const json_t *items);
/* How many different points there are; infinity with a real number among them. */
double space_size(const struct space *space);
/* The point as parameters, by name. */
json_t *space_params(const struct space *space, const double *point);
/* Valid parameters for checking a run that has not been drawn. They go through every list. */
json_t *space_example(const struct space *space, long index);

/* 0 for a real number. */
double dimension_count(const struct dimension *dimension);
/* Between 0 and 1, where equal lengths are equally likely. A whole number is its cell's middle. */
double dimension_to_unit(const struct dimension *dimension, double value);
/* A real number is rounded to what the program is told. */
double dimension_from_unit(const struct dimension *dimension, double unit);
