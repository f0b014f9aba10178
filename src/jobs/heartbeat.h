/*
 * A node's word to its supervisor that it is still there. A launcher can miss the end of a task
 * during a short outage, and then waits for ever; silence cannot be missed.
 */
#pragma once

#include <sys/types.h>

#include "store/assignment.h"

enum {
    HEARTBEAT_SECONDS = 5
};

/* For several nodes under such a launcher, and where a spare is ready to take a node's place. */
bool heartbeats_are_sent(const struct assignment *run);
/* A child that says so on standard output, and touches no disk, for as long as we live. */
pid_t heartbeat_start(long node);
