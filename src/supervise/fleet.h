/* An attempt's agents: behind one srun on Slurm, and forked one by one locally. */
#pragma once

#include <poll.h>

#include "protocol/channel.h"
#include "supervise/supervisor.h"

struct link {
    struct channel channel;
    pid_t pid; /* 0 once it has been reaped. */
};

struct fleet {
    struct link *links;
    size_t count;
};

int fleet_start(struct fleet *fleet, struct supervisor *self, struct error *err);
/* Takes `message` over. */
void fleet_broadcast(struct fleet *fleet, json_t *message);
/* True if `pid` was one of its processes. */
bool fleet_reaped(struct fleet *fleet, pid_t pid);
/* Every process has ended, and all that they said has been read. */
bool fleet_is_gone(const struct fleet *fleet);
/* Kills whatever is left below the supervisor. */
void fleet_end(struct fleet *fleet);
