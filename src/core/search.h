/* What a stage's settings ask of a search, and the order of its runs from best to worst. Pure. */
#pragma once

#include "base/json.h"

/* The parameter by which a stage with `best` counts through the best runs. */
#define RANK_PARAMETER "best"

struct search {
    const char *metric; /* NULL if nothing judges the runs. */
    double sign;        /* A value times this is a loss: the lower, the better. */
    long samples;       /* 0 for a grid. */
    bool is_random;
    long seed;
    long first_rung; /* 0 if no run is stopped early. */
    double budget;   /* 0 for none. */
};

/* From "2.5" or "90m". 0 if it is neither. */
double budget_hours(const char *text);
struct search search_of(const json_t *settings);
/* Do the runs of a stage with these settings depend on each other? */
bool search_has_study(const json_t *settings);
/* Do its runs get parameters only as they start: by a draw, or from the best of another stage? */
bool search_gives_points(const json_t *settings);

enum showing {
    SHOWING_WHOLE,   /* It has completed, with a value. */
    SHOWING_PARTIAL, /* It has a value from part of the way. */
    SHOWING_NONE,
};

struct standing {
    long index;
    enum showing showing;
    double step; /* Of a partial value: the further, the better. */
    double loss;
};

/* A loss that is not finite counts as none. */
struct standing standing_new(long index, enum showing showing, double step, double loss);
/* The best comes first. Of equals, the earliest. */
void standings_sort(struct standing *standings, size_t count);
