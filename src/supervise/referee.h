/* Under `early_stop`: follows the run's objective, and says when to warn it and when to end it. */
#pragma once

#include "os/loop.h"
#include "supervise/findings.h"
#include "supervise/supervisor.h"

struct referee {
    const struct supervisor *self;
    const struct findings *found;
    loop_handler *warn;
    loop_handler *stop;
    void *context;

    struct errand reading;
    double began;
    double read_at;
    double warned_at; /* 0 while the run keeps up. */
    double stop_at;
    long readings_with_news; /* Since the warning. */
};

/* Set the first five fields before. */
void referee_start(struct referee *referee, struct loop *loop);
void referee_stop(struct referee *referee);
/* The time that a run has to save, after its warning and again after TERM. */
double referee_grace(const struct supervisor *self);
