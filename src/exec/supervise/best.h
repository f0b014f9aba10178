/* What a later stage takes from a search: its best runs, by their own records. */
#pragma once

#include "exec/supervise/supervisor.h"

/* Why a run is not to start, and how it therefore ends. Zeroed means that it may. */
struct refusal {
    enum verdict verdict;
    char *reason;
    double stopped_at; /* If its point has fallen behind. */
};

void refusal_free(struct refusal *refusal);
/* Whether any earlier stage can stop its runs. */
bool follows_a_search(const struct assignment *run);
/* The runs of `stage` that this one needs and that have completed, best first. Free the array. If
 * any cannot be read there is no best, and `err`, which must be empty, is set. */
long *best_runs(const struct supervisor *self, const struct stage *stage, size_t *count,
                struct error *err);
/*
 * What this run takes of a point from the runs that it follows; NULL if it gets no point. It is
 * refused if one of those was stopped, or if there are too few to choose from.
 */
json_t *best_point(const struct supervisor *self, struct refusal *refusal);
