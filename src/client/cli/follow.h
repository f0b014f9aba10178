/* Waiting for runs to end, for `run`, `wait`, `logs -f` and `cancel`. */
#pragma once

#include "client/cli/target.h"
#include "client/view/log_view.h"

struct follow_options {
    struct log_options *logs; /* NULL prints none. */
    bool show_progress;
    /* A descriptor of signals, or 0. Ctrl-C cancels the runs, and others go to the local ones. */
    int interrupts;
    double patience; /* Seconds; 0 waits for ever. */
};

/* Is any of its runs live? */
bool target_may_go_on(const struct target *target);
/* 1 when all have ended; 0 if it stopped waiting. */
int follow_runs(struct target *target, struct scheduler_cache *answers,
                const struct follow_options *options, struct error *err);
/* Says how they ended, and gives the exit status for `run` and `wait`. */
int report_outcome(const struct target *target);
