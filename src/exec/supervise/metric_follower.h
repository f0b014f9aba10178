/* Reads a run's metrics on as it goes, in a child, so that little is left to read at its end. */
#pragma once

#include "os/loop.h"
#include "plugins/metrics/run.h"

struct metric_follower {
    struct metric_run run;
    struct background_call background;
    double began;
    double due;
};
