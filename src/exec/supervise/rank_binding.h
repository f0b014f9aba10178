/* Starts the steps that bind ranks (node/rank_bindings.h), and tells the agents if one fails. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/fleet.h"
#include "os/loop.h"

struct rank_binding {
    struct fleet *fleet;
    struct binding_steps steps;
    char *name;
    double lost_at; /* For the caller's timer: a step has failed, and ranks may wait for it. */
    struct binding_call {
        struct background_call background;
        struct rank_binding *binding;
        const struct strvec *command;
    } calls[MOST_BINDING_STEPS];
};

void rank_binding_open(struct rank_binding *binding, struct fleet *fleet, struct loop *loop);
/* Completes `start`. Fails if the program is an MPI one whose ranks could not find one another. */
int rank_binding_start(struct rank_binding *binding, const struct supervisor *self,
                       const struct findings *found, struct start *start, struct error *err);
void rank_binding_stop(struct rank_binding *binding);
