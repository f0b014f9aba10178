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

void metric_follower_start(struct metric_follower *follower, struct loop *loop,
                           struct metric_run run);
void metric_follower_stop(struct metric_follower *follower);
