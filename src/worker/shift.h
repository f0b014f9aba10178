/*
 * One node of a worker at work. Under one lease it takes runs from the pool into its slots, until
 * nothing is left that it could start.
 */
#pragma once

#include "worker/post.h"

#define SHIFT_ROLE "internal-shift"

/* `notice` has the job's start and end. Gives the exit status, or -1. */
int shift_run(struct post *post, struct notice notice, struct error *err);
