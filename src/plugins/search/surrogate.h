/*
 * What the known runs promise for a point that has not been tried: by how much it is expected to
 * improve on the best loss or, with several objectives, on the volume that the front dominates.
 * Each objective has a Gaussian process. Pure.
 */
#pragma once

#include "plugins/search/dice.h"
#include "plugins/search/evidence.h"
#include "plugins/search/gp.h"

struct surrogate {
    struct gp *models; /* By objective. Their first points are those of the best runs. */
    size_t objectives;
    const double *leaders; /* Those of them that are worth starting from. */
    size_t leader_count;
    const double *rival; /* If not NULL, only the points near this one count. */
    /* Rows of a loss for each objective. Nothing known is as good as a row, but in the last. */
    double *bars;
    size_t bar_count;
    struct forecast *forecasts; /* Scratch. */
};

#define AUTO_SURROGATE CLEANUP(surrogate_free) struct surrogate

/* Does the run have a finite loss for every objective? */
bool run_is_judged(const struct known_run *run, size_t objectives);
/*
 * At least one run is judged. However many are known, a bounded number is modelled. With `aside`,
 * the aim is to improve a runner-up that lies apart from the best run, and may yet overtake it.
 */
struct surrogate surrogate_new(const struct space *space, const struct evidence *known, bool aside,
                               struct dice *dice);
void surrogate_free(struct surrogate *surrogate);
/* Below 0 if it does not count. A `daring` above 1 favours what is uncertain, and one below 1 what
 * is sure. */
double surrogate_promise(const struct surrogate *surrogate, const double *units, double daring);
