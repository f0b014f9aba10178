/*
 * A run in a slot of a worker. The job around it can end before the run does, and that is never the
 * run's own fault: the run is handed back, for another worker to take. These do nothing elsewhere.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* True if the signal was the scheduler's word of a grace time, which the timetable now follows. */
bool slot_absorbs_signal(struct supervisor *self, int number);
/* Puts down to the job what the job has caused. */
void slot_excuse(struct supervisor *self, struct findings *found);
