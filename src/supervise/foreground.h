/*
 * An attempt of a housekeeping task, which has the terminal like a make target. Its output is not
 * logged.
 */
#pragma once

#include "supervise/findings.h"
#include "supervise/supervisor.h"

void foreground_attempt(struct supervisor *self, struct findings *found);
