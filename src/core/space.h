/*
 * What a search draws from: the parameters that are distributions or lists. A point is one number
 * for each dimension, or NaN where the run does not have that parameter. Pure.
 *
 * With `cases`, the first dimension is the case, and has no name. A parameter that is drawn
 * differently in different cases is one dimension for each way.
 */
#pragma once

#include "base/error.h"
#include "core/dimension.h"

struct space {
    struct dimension *dimensions;
    size_t count;
    const json_t *cases; /* Each has items or null for the same names. NULL if there are none. */
};

#define AUTO_SPACE CLEANUP(space_free) struct space

void space_free(struct space *space);
/* Borrows a stage's "params" and "cases". A parameter with one plain value is no dimension. */
int space_of(struct space *space, const json_t *settings, struct error *err);
/* Under `samples`, would a parameter with these items differ from run to run? */
bool space_takes(const json_t *items);
/* In a stage with these settings, does a run get this parameter only as it starts? */
bool parameter_is_drawn(const json_t *settings, const char *name, const json_t *items);
/* Does it differ from run to run there, be that a search or a grid? */
bool parameter_varies(const json_t *settings, const char *name, const json_t *items);
/* How many different points there are; infinity with a real number among them. */
double space_size(const struct space *space);
/* Does a point of this one's case have that dimension? */
bool space_uses(const struct space *space, const double *point, size_t dimension);
/* Does the point have all that its case needs, within the ranges? */
bool space_has(const struct space *space, const double *point);

/* A point that the space has as parameters, by name. */
json_t *space_params(const struct space *space, const double *point);
/* The other way, for the parameters of any run: also one of another space, or of a grid. */
void space_point(const struct space *space, const json_t *params, double *point);
/* Valid parameters for checking a run that has not been drawn. They go through every list. */
json_t *space_example(const struct space *space, long index);
