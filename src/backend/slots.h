/* The room in which a worker carries runs side by side: CPUs and GPUs that others may want too. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

enum room {
    ROOM_NOW,
    ROOM_LATER,
    ROOM_NEVER
};

/* What a run has been given. */
struct grant {
    long cpus;
    bool names_gpus; /* Otherwise it sees whatever GPUs the worker does. */
    struct strvec gpus;
};

struct slots {
    /* `fit` and `hold` come between these two, and other workers may have to wait meanwhile. */
    void (*lock)(struct slots *self);
    void (*unlock)(struct slots *self);
    /* On ROOM_LATER the run keeps its place in the line until the next `lock`. */
    enum room (*fit)(struct slots *self, const json_t *settings, struct grant *grant);
    void (*hold)(struct slots *self, pid_t supervisor, const struct grant *grant);
    void (*release)(struct slots *self, pid_t supervisor);
    /* Safe in a forked child. */
    void (*close)(struct slots *self);
};
