/*
 * What follows when a node's heartbeat stops. With a spare to put in, a dead node is noticed in
 * seconds, where a scheduler takes minutes and the other ranks just hang. In any job, an attempt
 * does not wait for a node whose part of it has gone unnoticed by the launcher.
 */
#pragma once

#include "exec/supervise/hooks.h"
#include "jobs/heartbeat.h"

enum {
    HEARTBEAT_PATIENCE = 4 * HEARTBEAT_SECONDS
};

struct pulse {
    double heard_at; /* 0 once it is lost. */
    bool has_spoken;
    double answers_since; /* Its host does, though it is silent; or 0. */
};

struct heartbeats {
    const struct live_attempt *live;
    struct pulse *nodes;
    double due;
    double pause; /* After a false alarm. */
    struct background_call probe;
    struct strvec suspects;
    long lost; /* Nodes that are not waited for. */
};
