/* The curves that a page shows, each read on from where it was. Zeroed means none. */
#pragma once

#include "client/view/run_metrics.h"

struct live_curves {
    struct live_curve *items;
    size_t count;
};

/* `question` has `buckets`, and may have `axis` and `zoom`. They last until the next call. */
struct curves *live_curves_read(struct live_curves *self, const struct submission *sub,
                                const struct run *run, const json_t *question);
/* Forgets those of runs that have ended, and those that nobody has asked for lately. */
void live_curves_tidy(struct live_curves *self);
void live_curves_free(struct live_curves *self);
