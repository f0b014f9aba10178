/* What a supervisor has been given: where, until when, and whether it is being taken away. */
#pragma once

#include "supervise/supervisor.h"

enum {
    PROBE_TIMEOUT = 10
};

int allocation_open(struct supervisor *self, const struct strvec *gpus, struct error *err);
void allocation_close(struct supervisor *self);

/* Sets the timetable for an attempt that starts now with the whole time limit before it. */
void allocation_start_clock(struct supervisor *self);
/* Takes in what Slurm has said, and moves the timetable with the job's end. */
void allocation_learn(struct supervisor *self, struct job_probe probe);

/* Notes TERM and its like. True if `number` was one of them. */
bool allocation_note_signal(struct supervisor *self, int number);
/* Sleeps, unless TERM comes first. */
void allocation_pause(struct supervisor *self, double seconds);
/* Has `stint cancel` been run? It reads the journal only if that has grown. */
bool allocation_is_cancelled(struct supervisor *self);

/*
 * Asks Slurm whether it has interrupted the job, and why. ENDED_NOT_YET if it has not, or does not
 * say.
 */
enum ended_by allocation_interruption(struct supervisor *self);
/* Adds an event to the current attempt. A full disk is given some time to clear. */
void supervisor_record(struct supervisor *self, const json_t *event);
