/*
 * Finding a run's processes when every process of ours above them has been killed. They are known
 * by a mark that all descendants inherit, and that outlasts setsid and a cleared environment.
 */
#pragma once

/* Marks this process as belonging to the run that has these records, or for NULL to none. */
void survivors_mark(const char *records);
/*
 * Kills that run's processes on this machine, and waits up to `patience` for them. Gives how many.
 */
long survivors_end(const char *records, double patience);
