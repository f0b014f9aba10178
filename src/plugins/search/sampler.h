/* Draws a run's point, at random or by a tree-structured Parzen estimator. Pure. */
#pragma once

#include "core/search.h"
#include "core/space.h"

/* The points that have been drawn, also those whose runs go on or have failed. */
struct evidence {
    const double *points; /* One after another. */
    /* Best first. An index is a position in `points`. */
    const struct standing *standings;
    size_t count;
};

/* The point of run `index`. It is none of those that are known, while the space has others. */
void sampler_draw(const struct search *search, const struct space *space,
                  const struct evidence *known, long index, double *point);
