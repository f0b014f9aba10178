/*
 * Finding a run's processes when every process of ours above them has been killed. They are known
 * by a mark that all descendants inherit, and that outlasts setsid and a cleared environment.
 */
#pragma once

/* Marks this process as belonging to `owner`, or for NULL to nobody. */
void survivors_mark(const char *owner);
/* Kills the processes of this machine that have the mark, and waits for them. Gives how many. */
long survivors_end(const char *owner);
