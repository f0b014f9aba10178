/* Starts the steps that give ranks their seats (node/seats.h), and tells the agents if one fails.
 */
#pragma once

#include "os/loop.h"
#include "supervise/findings.h"
#include "supervise/fleet.h"

struct seating {
    struct fleet *fleet;
    struct seat_steps steps;
    char *name;
    double lost_at; /* For the caller's timer: a step has failed, and ranks may wait for it. */
    struct seat_errand {
        struct errand errand;
        struct seating *seating;
        const struct strvec *command;
    } errands[MOST_SEAT_STEPS];
};

void seating_open(struct seating *seating, struct fleet *fleet, struct loop *loop);
/* Completes `start`. Fails if the program is an MPI one whose ranks could not find one another. */
int seating_start(struct seating *seating, const struct supervisor *self,
                  const struct findings *found, struct start *start, struct error *err);
void seating_stop(struct seating *seating);
