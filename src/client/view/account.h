/* Where a run's time went, from its submission to its end. The wait for a `resume` is left out. */
#pragma once

#include "store/submission.h"

enum time_use {
    TIME_WAITING,
    TIME_SETUP,
    TIME_TRAINING,
    TIME_LOST, /* Training that came after the last checkpoint. */
    TIME_HANDOVER,
    TIME_SPARES, /* What idle spares cost, as time on all the working nodes. */
    TIME_USES
};

/* The losses again, by what could be done about them. */
enum time_sink {
    SINK_QUEUE,
    SINK_NEW_JOB_FOR_NODE,
    SINK_TIME_LIMITS,
    SINK_STAGING,
    SINK_SETUP,
    SINK_RARE_SAVES,
    SINK_LATE_WARNING,
    SINK_STALLS,
    SINK_UNSEEN_SAVES, /* Counted as training, though some of it may have been lost. */
    SINK_UNUSED_SPARES,
    TIME_SINKS
};

/* In seconds. Zeroed means empty. */
struct account {
    double uses[TIME_USES];
    double sinks[TIME_SINKS];
};

void account_add_run(struct account *account, const struct submission *sub, const struct run *run);
double account_total(const struct account *account);
