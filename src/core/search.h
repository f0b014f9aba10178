/* What a stage's settings ask of a search, and the order of its runs from best to worst. Pure. */
#pragma once

#include "base/json.h"
#include "core/verdict.h"

/* The parameter by which a stage with `best` counts through the best runs. */
#define RANK_PARAMETER "best"

/* The axis along which a metric's values are counted, whatever their steps. */
#define COUNT_AXIS "count"

enum {
    MOST_OBJECTIVES = 4,
    MOST_RUNGS = 16,
    DEFAULT_MAX_FAILURES = 10
};

/* Which of a run's values of a metric counts. */
enum pick {
    PICK_LAST,
    PICK_LOWEST,
    PICK_HIGHEST
};

struct objective {
    const char *name; /* As it was written, such as min:val/loss. */
    const char *metric;
    enum pick pick;
    double sign; /* A value times this is a loss: the lower, the better. */
};

/* Where runs are compared, for early stopping. */
struct rungs {
    long count; /* 0 if no run is stopped early. */
    double steps[MOST_RUNGS];
    double reduction; /* One run in so many goes on. */
    const char *axis; /* NULL for the metric's own. It ends after `axis_length`. */
    int axis_length;
};

/* For "%.*s". */
#define RUNGS_AXIS(rungs) (rungs)->axis ? (rungs)->axis_length : 4, (rungs)->axis ?: "step"

/* It borrows from the settings. */
struct search {
    const char *metric; /* Of the first objective. NULL if nothing judges the runs. */
    struct objective objectives[MOST_OBJECTIVES];
    size_t objective_count;
    bool takes_means; /* Runs that differ only in `mean_over` are judged together. */
    long samples;     /* 0 for a grid. */
    bool is_random;
    long seed;
    struct rungs rungs;
    double budget;     /* 0 for none. */
    long max_failures; /* The same. */
};

/* From "500", "epoch:5", "3,9,27" or "3,9,...". With a count of 0 if it is none of these. */
struct rungs rungs_parse(const char *text);
/* Is this the name of their axis, in any case of letters? */
bool rungs_have_axis(const struct rungs *rungs, const char *name);
/* From "2.5" or "90m". 0 if it is neither. */
double budget_hours(const char *text);
struct search search_of(const json_t *settings);
/* Do the runs of a stage with these settings depend on each other? */
bool search_has_study(const json_t *settings);
/* Do they keep one? A plain grid does for `max_failures`, and is still no search. */
bool search_keeps_study(const json_t *settings);
/* Do its runs get parameters only as they start: by a draw, or from the best of another stage? */
bool search_gives_points(const json_t *settings);

enum showing {
    SHOWING_WHOLE,   /* It has completed, with a value. */
    SHOWING_PARTIAL, /* It has a value from part of the way. */
    SHOWING_NONE,
};

/* What a run that has ended so can show, if it has a value. A crash counts as bad. */
enum showing showing_after(enum verdict verdict);

struct standing {
    long index;
    enum showing showing;
    double step;                    /* Of partial values: the further, the better. */
    double losses[MOST_OBJECTIVES]; /* Those that there are not are 0. */
    long point;                     /* Of a mean: it keeps the runs of points that tie apart. */
    double own_loss;                /* Where those are means, it orders the runs of one point. */
    bool is_beaten;                 /* Another is better in some objective, and worse in none. */
};

/* A loss that is not finite counts as none. */
struct standing standing_new(long index, enum showing showing, double step, double loss);
/* The same from the run's value of each objective. */
struct standing standing_by(const struct search *search, long index, enum showing showing,
                            double step, const double *values);
/*
 * That of a point, from those of its runs. Leaving out one that shows nothing would flatter it, so
 * then it shows nothing. It has the index of the first, and is as far as the least far.
 */
struct standing standings_mean(const struct standing *runs, size_t count);
/*
 * The best comes first, and of equals the earliest. With several objectives, the whole ones that
 * no other beats come first, in the order of the first objective.
 */
void standings_sort(struct standing *standings, size_t count);
