#pragma once

#include "core/state.h"
#include "store/assignment.h"

/* Runs the `notify` command, unless someone already has for this round. `exit_code` may be -1. */
void notify_once(const struct assignment *run, enum state state, int exit_code, const char *reason);
/* Calls `give` in a process that may outlive this one, and waits at most `patience` seconds. */
void notify_behind(void (*give)(void *context), void *context, double patience);
