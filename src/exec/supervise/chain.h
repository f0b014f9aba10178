/* A script that has submitted itself again: the job that it made carries the run on. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* As a job starts, takes up its link's settings. 0 if the run has gone on in another link. */
int chain_join(struct supervisor *self, struct error *err);
/* After an attempt that began `since`: has the script left a job that will start? */
void chain_look(struct supervisor *self, struct findings *found, double since);
/* Makes the attempt's end name that job if the verdict is to continue, and else cancels it. */
void chain_conclude(const struct supervisor *self, const struct findings *found,
                    struct attempt_facts *event);
/*
 * Records that end, and gives the job's exit status. It is the script's own, so that mail and
 * dependencies work as they would without us. After a cancel it is -1, and `event` the correction.
 */
int chain_leave(struct supervisor *self, const struct findings *found, struct attempt_facts *event);
