/*
 * The loop of every worker, on this machine or on a node of a job: it takes runs from its source
 * into its slots, and looks what has become of the others, until it can start nothing more.
 */
#pragma once

#include "exec/worker/slot_processes.h"

struct worker {
    struct slot_processes processes;
    double pause; /* Between looks for room. Those who free some cannot wake this worker. */
    /* Asked at each turn. While it holds, no run is taken. May be NULL. */
    bool (*is_closing)(void *context);
    /* With no run under way and none to take: might one come that is worth the wait? */
    bool (*stands_by)(void *context);

    bool waits_for_room;
    double look_at;
    double busy_at;
};

/*
 * Set the first group of fields before. `processes` are open on `loop`, and are closed at the end.
 * The calls get their context.
 */
void worker_work(struct worker *self, struct loop *loop);
