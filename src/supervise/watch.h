/* One attempt, from starting its agents until nothing of it is left: one poll loop and its timers.
 */
#pragma once

#include "supervise/findings.h"
#include "supervise/supervisor.h"

void watch_attempt(struct supervisor *self, struct findings *found);
