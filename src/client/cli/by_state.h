/* --state, for the commands that act on runs. */
#pragma once

#include "client/cli/target.h"

#define OPTION_BY_STATE                                                                            \
    OPTION("state", 0, "STATES", "Only the runs in these states, such as failed,lost.")

/* Keeps the target's runs that are in those states. 0, and a note, if none is left; else 1 or -1.
 */
int target_keep_states(struct target *target, const struct arguments *args, struct error *err);
