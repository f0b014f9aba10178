/*
 * An agent that stays for the next run. A process for each of thousands of brief runs would cost as
 * much as their programs do. It leaves when its supervisor's process does.
 */
#pragma once

#include "protocol/channel.h"
#include "store/assignment.h"

/* Zeroed means that it has not been started. */
struct resident {
    pid_t pid;
    struct channel channel;
};

/* One process, around which no layer changes the agent's own state. */
bool resident_suits(const struct assignment *run);
/* Starts it if need be. It then awaits `begin`, and says `idle` when nothing of the run is left. */
int resident_assign(struct resident *self, const struct assignment *run,
                    const struct journal *journal, struct error *err);
