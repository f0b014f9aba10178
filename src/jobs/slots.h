/* The room in which a worker carries runs side by side: CPUs and GPUs that others may want too. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "base/ranges.h"

enum room {
    ROOM_NOW,
    ROOM_LATER,
    ROOM_ELSEWHERE, /* Never here, but other workers may have it. */
    ROOM_NEVER
};

/* What a run has been given. */
struct grant {
    long cpus;
    struct ranges places; /* In a job: which of its CPUs on this node, or which of its nodes. */
    bool names_gpus;      /* Otherwise it sees whatever GPUs the worker does. */
    struct strvec hosts;  /* Of a run that spans machines, in place of those. */
    struct strvec gpus;   /* As many for each of these. */
    long gpu_share;       /* As in struct shape. */

    /* These go into its allocation. */
    const struct slot *slot;
    bool is_first;
    bool has_terminal;
    struct resident *resident;
};

struct grant grant_copy(const struct grant *grant);
/* The same CPUs and devices. */
bool grant_equal(const struct grant *a, const struct grant *b);
void grant_free(struct grant *grant);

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
