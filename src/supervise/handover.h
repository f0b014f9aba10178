/* Getting a run its next allocation on Slurm: exactly one successor, and none after a cancel. */
#pragma once

#include "supervise/supervisor.h"

/*
 * For an attempt whose verdict is "continue". NULL once a successor exists; otherwise the event
 * that ends the run after all.
 */
json_t *hand_over(struct supervisor *self);
