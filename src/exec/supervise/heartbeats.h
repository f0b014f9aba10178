/*
 * Noticing a dead node in seconds, where a scheduler takes minutes and the other ranks just hang.
 * It is kept only in a job that has a spare to put in.
 */
#pragma once

#include "exec/supervise/hooks.h"

enum {
    HEARTBEAT_PATIENCE = 4 * HEARTBEAT_SECONDS
};

struct heartbeats {
    const struct live_attempt *live;
    double *heard_at; /* By node; 0 once it is lost. */
    double due;
    double pause; /* After a false alarm. */
    struct background_call probe;
    struct strvec suspects;
    long lost; /* Nodes, whose hosts have been blamed. */
};
