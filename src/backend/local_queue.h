/* Starts a round's runs on this machine, in order, each when its CPUs and GPUs are free. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"

struct local_queue {
    const char *home;
    long submission;
    const struct ranges *runs;
    /* The run's settings, or NULL if it is no longer to start. */
    json_t *(*settings_of)(long index, void *context);
    /* Called in a process of its own. `gpus` is NULL if the run leaves GPUs alone. */
    int (*supervise)(long index, const struct strvec *gpus, void *context);
    void *context;
};

/* Returns when every run has ended. */
int local_queue_run(const struct local_queue *queue, struct error *err);
