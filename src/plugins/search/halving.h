/* Asynchronous successive halving, in the form that stops runs and never waits for one. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    REDUCTION = 4,
    MOST_RUNGS = 16
};

/* The step at which runs are compared for that time, counted from 0. */
double rung_step(long first_rung, long rung);
/*
 * A grid often runs from poor values to good ones, and then each run would beat all before it. So
 * its runs start this many places apart, wrapping around, which reaches each of them once.
 */
long grid_stride(long count);
/* `others` are the losses of the runs that have reached the rung before. NaN is the worst. */
bool rung_lets_pass(double loss, const double *others, size_t count);
