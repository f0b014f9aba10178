/* A run's part in a search. For any other run these do nothing, and touch no file. */
#pragma once

#include "exec/supervise/supervisor.h"

enum entrance {
    ENTRANCE_FAILED = -1,
    ENTRANCE_OPEN,      /* The run has its point, and the attempt may be claimed. */
    ENTRANCE_CLOSED,    /* The run is not to start, and the attempt is claimed and ended. */
    ENTRANCE_OVERTAKEN, /* Another job claimed it first. */
};

enum entrance candidate_enter(struct supervisor *self, long attempt, struct error *err);
/* Tells the study how the attempt ended, and adds to the event what the study has to say. */
void candidate_leave(const struct supervisor *self, struct attempt_facts *event, bool has_run);
