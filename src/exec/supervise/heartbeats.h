/*
 * Noticing a dead node in seconds, where a scheduler takes minutes and the other ranks just hang.
 * It is kept only in a job that has a spare to put in.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"
#include "os/loop.h"

enum {
    HEARTBEAT_SECONDS = 5, /* How often an agent says that it is there. */
    HEARTBEAT_PATIENCE = 20
};

struct heartbeats {
    struct supervisor *self;
    struct findings *found;
    double *heard_at; /* By node; 0 once it is lost. */
    double due;
    double pause; /* After a false alarm. */
    struct background_call probe;
    long suspect;
    long lost; /* Nodes, whose hosts have been blamed. */
};

/* How often agents are to report; 0 for never. */
double heartbeats_interval(const struct supervisor *self);
void heartbeats_start(struct heartbeats *beats, struct loop *loop, struct supervisor *self,
                      struct findings *found);
void heartbeats_hear(struct heartbeats *beats, const struct message *message);
void heartbeats_stop(struct heartbeats *beats);
