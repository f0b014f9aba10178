/* Running the `notify` command, at most once for each thing that it is to hear of. */
#pragma once

#include "core/settings.h"
#include "core/state.h"
#include "store/assignment.h"

struct alert {
    enum notify_event event;
    long time; /* This run has met it so often. Of a round's runs, the first to get there tells. */
    enum state state;
    int exit_code; /* Or -1. */
    const char *reason;
};

bool notify_wants(const json_t *settings, enum notify_event event);
/* Tells of a run's end, unless someone already has for this round. `exit_code` may be -1. */
void notify_once(const struct assignment *run, enum state state, int exit_code, const char *reason);
/* Tells of anything else, if the settings want that, and waits at most `patience` seconds. */
void notify_alert(const struct assignment *run, struct alert alert, double patience);
/* Calls `work` in a process that may outlive this one, and waits at most `patience` seconds. */
void notify_behind(void (*work)(void *context), void *context, double patience);
