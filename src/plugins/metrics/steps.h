/* How far each attempt of a run got, by the steps that its metrics carry. */
#pragma once

#include "plugins/metrics/run.h"

/* Of the metric that the attempt reported most often. */
struct step_span {
    long attempt;
    long count; /* Of its values. 0 if the attempt reported no step, and the rest is unknown. */
    int axis;   /* What the steps count, in `metric_axes`. Compare only spans with the same. */
    double first;
    double last;
    bool is_bare; /* It is that of the axis itself, as no metric came along it. */
};

/* One for each attempt, in order. For the supervisor, once the program is gone. Free the array. */
struct step_span *metrics_steps(const struct metric_run *run);
