/* What an attempt's agents do, in order: the preflight, then the program, once or as trials. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

struct steps {
    enum step current;
    double began;
    double due_at;  /* The preflight's limit, or INFINITY. */
    json_t *trials; /* Those that have ended, in this attempt or one that was interrupted. */
    bool has_recorded_trials;
    bool drops_caches; /* By a command, which must run before the current step starts. */
    char *note;
};

struct steps steps_begin(const struct supervisor *self);
void steps_free(struct steps *steps);
/* Closes the current step and opens the next. False when the attempt is over. */
bool steps_next(struct steps *steps, struct supervisor *self, struct findings *found);
/* Runs that command, which may take minutes. */
int steps_drop_caches(const struct supervisor *self, struct error *err);
/* What the agents need to start the current step, which is timed from now. */
struct start steps_start(struct steps *steps);
/* True, with the problem in `found`, if the preflight has failed or run out of time on a node. */
bool steps_preflight_failed(const struct steps *steps, const struct supervisor *self,
                            struct findings *found, double now);
