/* Under `early_stop`: follows the run's objective, and says when to warn it and when to end it. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"
#include "os/loop.h"

struct early_stopper {
    const struct supervisor *self;
    const struct findings *found;
    loop_handler *warn;
    loop_handler *stop;
    void *context;

    struct background_call reading;
    double began;
    double read_at;
    double warned_at; /* 0 while the run keeps up. */
    double stop_at;
    long readings_with_news; /* Since the warning. */
};

/* Set the first five fields before. */
void early_stopper_start(struct early_stopper *stopper, struct loop *loop);
void early_stopper_stop(struct early_stopper *stopper);
/* The time that a run has to save, after its warning and again after TERM. */
double early_stopper_grace(const struct supervisor *self);
