/* Draws a run's point, at random or from a model of the runs that are known. Pure. */
#pragma once

#include "core/space.h"
#include "plugins/search/evidence.h"

/* The point of run `index`. It is none of those that are known, while the space has others. */
void sampler_draw(long seed, long index, const struct space *space, const struct evidence *known,
                  double *point);
