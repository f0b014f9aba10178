/* Getting a run its next allocation: exactly one successor, and none after a cancel. */
#pragma once

#include "exec/supervise/supervisor.h"

/* After "continue". Gives no event once a successor exists, else the one that ends the run. */
struct attempt_facts hand_over(struct supervisor *self, int *exit_status);
