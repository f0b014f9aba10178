#pragma once

#include "exec/supervise/supervisor.h"

/* The run has ended for good: lets go of the data that its nodes have cached for it. */
void release_data(struct supervisor *self);
