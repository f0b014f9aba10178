/*
 * The supervisor's side of `health`. It sees what no node can: one that never reports, one that
 * differs from its peers, and a check that fails everywhere and so proves nothing against any.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

struct health_watch {
    long reports;
    bool has_passed;
    double due; /* For the last report; INFINITY while none is awaited. */
};

#define HEALTH_WATCH_NEW ((struct health_watch){.due = INFINITY})

/* After findings_take. This and the next may add a problem to `found`. */
void health_watch_hear(struct health_watch *watch, const struct supervisor *self,
                       struct findings *found, const struct message *message);
/* True if it has just given up on some node. */
bool health_watch_is_overdue(struct health_watch *watch, const struct supervisor *self,
                             struct findings *found);
/*
 * Before the verdict: ends a run whose check keeps failing, and remembers the nodes against which
 * there is evidence. True if a failed check kept the program from starting.
 */
bool health_conclude(const struct supervisor *self, struct findings *found);
