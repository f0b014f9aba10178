/* The variables by which a trainer, and its logger, carry on where the last attempt stopped. */
#pragma once

#include "store/assignment.h"

/* `checkpoint` may be NULL. */
void trainer_variables(struct strvec *env, const struct assignment *run, const char *checkpoint);
/* Gives Weights & Biases the same run in each attempt, unless the user has chosen one. */
void trainer_name_logger_run(struct strvec *env, const struct assignment *run, long rank);
