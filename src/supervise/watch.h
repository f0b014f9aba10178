/*
 * One attempt, from starting its agents until nothing of it is left: one poll loop and its timers.
 */
#pragma once

#include "supervise/findings.h"
#include "supervise/supervisor.h"

/* What a node must know before it prepares itself. */
json_t *begin_message(const struct supervisor *self);
void watch_attempt(struct supervisor *self, struct findings *found);
