/* A run's command for a person to paste into a shell. */
#pragma once

#include "store/submission.h"

/* With the parameters and folders that it reads as variables. Its lines are not indented. */
void command_line_print(const char *label, const struct submission *sub, long index);
