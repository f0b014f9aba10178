/* What an attempt's agents do, in order: the preflight, then the program, once or as trials. */
#pragma once

#include "protocol/message.h"
#include "supervise/findings.h"
#include "supervise/supervisor.h"

struct steps {
    enum step current;
    double began;
    double due_at;  /* The preflight's limit, or INFINITY. */
    json_t *trials; /* Those that have ended, in this attempt or one that was interrupted. */
};

struct steps steps_begin(const struct supervisor *self);
void steps_free(struct steps *steps);
/*
 * Closes the current step. Gives the message that starts the next, or NULL when the attempt is
 * over.
 */
json_t *steps_next(struct steps *steps, struct supervisor *self, struct findings *found);
/*
 * True, with the problem in `found`, if the preflight has failed or run out of time on some node.
 */
bool steps_preflight_failed(const struct steps *steps, const struct supervisor *self,
                            struct findings *found, double now);
