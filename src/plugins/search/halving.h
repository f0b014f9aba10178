/* Asynchronous successive halving, in the form that stops runs and never waits for one. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * How far the mean of `count` of a point's `wanted` runs may yet be from that of all: two standard
 * errors, if runs differ by `deviation`. That may be infinite, for unknown.
 */
double rung_leeway(double deviation, size_t count, size_t wanted);
/* `others` are the losses of the runs that have reached the rung before. NaN is the worst. */
bool rung_lets_pass(double loss, const double *others, size_t count, double reduction);
