/* Acting on what has been observed: telling of runs that ended, and keeping their results. */
#pragma once

#include "jobs/observe.h"

/* Runs `notify` for the runs that have ended without a supervisor to do it. */
void submission_give_notices(struct submission *sub);
/* Loads, observes, gives notices and saves the results. */
int submission_open(struct submission *sub, struct scheduler_cache *answers, long id,
                    struct error *err);
