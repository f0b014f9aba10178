/*
 * Which parameters mattered: Sobol's total effects on a Gaussian process of the runs, over the
 * whole space. A parameter's effect includes what it does only together with others. Pure.
 */
#pragma once

#include "core/space.h"

enum importance_doubt {
    IMPORTANCE_KNOWN,
    IMPORTANCE_TOO_FEW,
    IMPORTANCE_UNVARIED, /* A parameter has had one value so far. */
    IMPORTANCE_ALL_EQUAL,
    IMPORTANCE_UNEXPLAINED, /* The model cannot foretell a run from the others. */
};

struct importance {
    enum importance_doubt doubt;
    size_t points; /* Different ones, of which it models a bounded number. */
    size_t needed;
    size_t unvaried;  /* That dimension. */
    double explained; /* The share of the variance that the model foretells, leaving one out. */
};

/*
 * The points are as space_point gives them, one after another; equal ones count by their mean. A
 * loss that is not finite is as bad as any. Unless there is doubt, `shares` gets one for each
 * dimension, adding up to 1. Dimensions of one name are one parameter, and the first has its share.
 */
struct importance importance_of(const struct space *space, const double *points,
                                const double *losses, size_t count, double *shares);
