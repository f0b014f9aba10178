/* Starts a round's runs on this machine, in order, each when its CPUs and GPUs are free. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"

enum turn {
    TURN_START,
    TURN_START_AT_ONCE,
    TURN_WAIT,
    TURN_SKIP
};

struct local_queue {
    const char *home;
    long submission;
    const struct ranges *runs;
    /*
     * Sets `settings` for a run that may start. `idle` says that none of this queue's runs is
     * going.
     */
    enum turn (*turn_of)(long index, bool idle, json_t **settings, void *context);
    /* Called in a process of its own. `gpus` is NULL if the run leaves GPUs alone. */
    int (*supervise)(long index, const struct strvec *gpus, void *context);
    void *context;
};

/* Returns when every run has ended. */
int local_queue_run(const struct local_queue *queue, struct error *err);
