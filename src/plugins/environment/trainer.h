/* The variables by which a trainer, and its logger, carry on where the last attempt stopped. */
#pragma once

#include "store/assignment.h"

/*
 * Turns stint_trainers.py on. Only for the program itself: what trains in a preflight, a trial or
 * a shell must not pass for it.
 */
void trainer_hook_variables(struct strvec *env, const struct assignment *run);
/* The same, and gives Weights & Biases the same run in each attempt. */
void trainer_variables(struct strvec *env, const struct assignment *run, long rank);
