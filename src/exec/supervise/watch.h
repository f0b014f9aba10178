/* One attempt, from starting its agents until nothing of it is left. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* It borrows from the allocation. */
struct begin attempt_begin(const struct supervisor *self);
void watch_attempt(struct supervisor *self, struct findings *found);
