/* Telling a run's folder from one that a site's purge has been through, which keeps the folders. */
#pragma once

#include "core/attempt.h"
#include "core/plan.h"

/* The files that the program has left there. So that an end stays quick, it stops at 10,000. */
long outputs_count(const struct plan *plan, long index);
/* Whether the folder is there, with `all` or any of those that its completed attempt left. */
bool outputs_are_there(const struct plan *plan, long index, const struct attempt *last, bool all);
