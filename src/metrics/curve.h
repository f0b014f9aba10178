/*
 * One metric's history in bounded memory. Neighbouring samples share a bucket, which keeps their
 * lowest and their highest, so a spike is still there however long the run was.
 */
#pragma once

#include "base/json.h"

struct curve_point {
    double x;
    double y;
    long order; /* Among the samples. */
    long attempt;
};

struct curve_bucket {
    struct curve_point low;
    struct curve_point high;
};

/* Zeroed means empty, but `capacity` must be set, to an even number of buckets. */
struct curve {
    size_t capacity;
    struct curve_bucket *buckets;
    size_t count;
    long width;   /* Samples in a full bucket. */
    long samples; /* That were finite. */
    struct curve_point last;
    struct curve_point *starts; /* The first of each attempt. */
    size_t start_count;
    bool diverged;
    double diverged_at;
};

void curve_add(struct curve *curve, double x, double y, long attempt);
/* {"x": [...], "y": [...], "attempts": [[number, position in x], ...], "diverged_at": x or null} */
json_t *curve_describe(const struct curve *curve);
void curve_free(struct curve *curve);
