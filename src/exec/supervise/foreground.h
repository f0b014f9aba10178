/* An attempt of a housekeeping task. Like a make target, it has the terminal and no log. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

void foreground_attempt(struct supervisor *self, struct findings *found);
