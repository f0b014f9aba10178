/*
 * A Gaussian process: from the values at some points of a space, what is likely at any other. Pure.
 *
 * Points are in units, as dimension_to_unit gives them, with NaN for a parameter that a run does
 * not have. The kernel has two parts: one effect for each parameter, which is shared by the points
 * that have it, and one of all parameters together, shared by points that have the same ones.
 */
#pragma once

#include "core/space.h"

struct gp {
    const struct space *space;
    double *sharpness; /* By dimension: one over the square of its length scale. */
    double joint;      /* The share of the kernel that is about all parameters together. */
    double noise;      /* As a multiple of `variance`. */
    double variance;
    double mean;
    size_t count;
    size_t capacity;
    double *points;    /* One after another. */
    double *factor;    /* Cholesky's, in rows of `capacity`. */
    double *surprises; /* By point: how far it was from what those before it foretold. */
    double *scratch;
};

struct forecast {
    double mean;
    double deviation; /* Without the noise. */
};

#define AUTO_GP CLEANUP(gp_free) struct gp

/* Knows no point yet, and has room for `capacity`. */
struct gp gp_new(const struct space *space, size_t capacity);
void gp_free(struct gp *gp);
/* Picks the scales and the noise that explain these values best. It takes time as count cubed. */
void gp_fit(struct gp *gp, const double *points, const double *values, size_t count);
/* After gp_fit. */
void gp_add(struct gp *gp, const double *point, double value);
struct forecast gp_forecast(const struct gp *gp, const double *point);
/*
 * For gp_mean; the caller frees them. `misses` gets, for each point, how far its value is from what
 * all the others foretell.
 */
double *gp_weights(const struct gp *gp, double *misses);
/* That of gp_forecast, in less time. */
double gp_mean(const struct gp *gp, const double *weights, const double *point);
/* A run's point as the process takes it. A value out of range is put at most half a range out. */
void gp_units(const struct space *space, const double *point, double *units);
