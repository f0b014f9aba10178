/* What a rank's processes are waiting for, as the kernel shows it. */
#pragma once

#include <sys/types.h>

#include "base/strvec.h"

/* Adds a line for `rank` and for each process below it. */
void blocked_describe(pid_t rank, struct strvec *lines);
/* Python's stacks for those processes, where py-spy is installed and allowed; else "". */
char *blocked_python_stacks(pid_t rank, const struct strvec *env);
