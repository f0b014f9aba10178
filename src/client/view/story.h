/* What `show` prints. */
#pragma once

#include "store/submission.h"

/* When, from where and with what code. */
/* With the labels of that run, or for 0 of the whole. */
void story_print_origin(const struct submission *sub, long index);
/* Each call of the scheduler with its job id. */
void story_print_batches(const struct submission *sub, const struct ranges *runs);
/* The run's command and places, each attempt, and what to do next. */
void story_print_run(const struct submission *sub, const struct run *run);
