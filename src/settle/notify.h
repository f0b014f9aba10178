#pragma once

#include "model/state.h"
#include "store/assignment.h"

/* Runs the `notify` command, unless someone already has for this round. `exit_code` may be -1. */
void notify_once(const struct assignment *run, enum state state, int exit_code, const char *reason);
