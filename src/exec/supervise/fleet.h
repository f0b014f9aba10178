/* An attempt's agents: as the allocation launches them. */
#pragma once

#include <poll.h>

#include "exec/supervise/supervisor.h"
#include "protocol/channel.h"

struct link {
    struct channel channel;
    pid_t pid;    /* 0 once it has been reaped. */
    bool is_idle; /* A resident agent has finished with the run. */
    void *listener;
};

struct fleet {
    struct link *links;
    size_t count;
    struct resident *resident; /* If the one link is to that. */
};

int fleet_start(struct fleet *fleet, const struct supervisor *self, struct error *err);
void fleet_broadcast(struct fleet *fleet, const struct message *message);
/* True if `pid` was one of its processes. */
bool fleet_reaped(struct fleet *fleet, pid_t pid);
/* Every process has ended, and all that they said has been read. */
bool fleet_is_gone(const struct fleet *fleet);
/* Kills whatever is left below the supervisor. */
void fleet_end(struct fleet *fleet);
