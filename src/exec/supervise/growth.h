/*
 * `mem_max` and `time_max`: a run that ran out of either goes on with twice as much. The new limit
 * goes into the journal as `update` would put it there, so whoever takes the run up next has it.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* Has the attempt run out of something of which the run may have more? */
bool growth_is_due(const struct supervisor *self, const struct findings *found, bool idle);
/* Raises the limit if the run goes on for that. The event's reason says so, or why not. */
void growth_apply(struct supervisor *self, const struct findings *found,
                  struct attempt_facts *event);
