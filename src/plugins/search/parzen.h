/*
 * A density over a space, estimated from points: a mixture with one kernel around each point, and a
 * flat one for the prior. A kernel spans all dimensions, so values that do well only together are
 * drawn together. Points are in units, as dimension_to_unit gives them. Pure.
 */
#pragma once

#include "core/space.h"
#include "plugins/search/dice.h"

struct parzen {
    const struct space *space;
    const double *centres; /* One after another. */
    size_t count;
    const double *widths; /* By dimension. For a choice, the chance that it is drawn afresh. */
    double *shares;       /* By kernel, and then the prior's. They add up to 1. */
    double *log_scales;   /* By kernel: its share, over what of it lies inside the space. */
};

#define AUTO_PARZEN CLEANUP(parzen_free) struct parzen

/* Borrows all but `weights`, where NULL means equal ones. The prior counts as an average point. */
struct parzen parzen_new(const struct space *space, const double *centres, size_t count,
                         const double *widths, const double *weights);
void parzen_free(struct parzen *parzen);
void parzen_draw(const struct parzen *parzen, struct dice *dice, double *units);
double parzen_log_density(const struct parzen *parzen, const double *units);
