/*
 * What a program leaves running is ended. That is no failure for a helper, such as a logger, but it
 * is for the work itself, as after `python train.py &`. This tells the two apart.
 */
#pragma once

#include "os/process_tree.h"
#include "store/assignment.h"

struct leftovers {
    const struct assignment *run;
    const struct process_tree *servers; /* What `setup` started, which are helpers. */
    long ticks_before;                  /* That this process had reaped when the ranks started. */
    long program_ticks;
    long ended_at; /* In ticks after boot. */
    struct process_tree at_end;
};

void leftovers_begin_step(struct leftovers *self);
/* The ranks have just ended, and something is left. */
void leftovers_note(struct leftovers *self);
/* Does the command, or the script, end by sending something to the background? */
bool leftovers_are_the_program(const struct leftovers *self);
/* One that is not known to be a helper, or NULL. The caller frees it. */
char *leftovers_name(const struct leftovers *self, bool *is_surely_work);
