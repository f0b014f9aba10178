/* Getting a run its next allocation: exactly one successor, and none after a cancel. */
#pragma once

#include "supervise/supervisor.h"

/*
 * For an attempt whose verdict is "continue". Gives no event once a successor exists; otherwise the
 * one that ends the run after all.
 */
struct attempt_facts hand_over(struct supervisor *self);
