/* Noticing a run that would never end, because each attempt begins again at the same step. */
#pragma once

#include "exec/supervise/supervisor.h"

/* For the attempt that has just ended, as `end` says. */
bool run_starts_over(const struct supervisor *self, const struct attempt_end *end);
/* Adds to a reason what was seen, and what to set. */
void start_over_explain(const struct supervisor *self, struct strbuf *reason);
