/*
 * Finding a run's processes when every process of ours above them has been killed. They are known
 * by a mark that all descendants inherit, and that outlasts setsid and a cleared environment.
 */
#pragma once

/* Marks this process as of an attempt of the run that has these records, or for NULL of none. */
void survivors_mark(const char *records, long attempt);
/*
 * Kills the processes on this machine of that run's attempts up to `last`, and waits up to
 * `patience` for them. Gives how many.
 */
long survivors_end(const char *records, long last, double patience);
