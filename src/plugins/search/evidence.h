/* What a draw knows of the runs before it. */
#pragma once

#include "core/search.h"

struct known_run {
    const double *point;  /* As space_point gives it: it may lack values, or lie outside. */
    enum showing showing; /* SHOWING_NONE for one that has failed, or is pending. */
    bool is_pending;      /* Its result is still to come. */
    double step;          /* Of partial losses. */
    const double *losses; /* One for each objective. One that is not finite counts as a failure. */
};

/* Every point that has been given out, in any order. */
struct evidence {
    const struct known_run *runs;
    size_t count;
    size_t objectives; /* With 0, the draw is random. */
};
