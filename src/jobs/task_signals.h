/*
 * What a guard, as the scheduler's task on its node, does about the scheduler's signals.
 *
 * Where only the task gets them, it passes them to stint's processes below it, and each agent
 * decides for its program. Where every process gets them, the TERM that begins a grace time would
 * kill a program that saves on the warning alone, and the helpers of any that saves. The guard
 * traces those, which is the one way to keep a signal from them without changing what they do on
 * any other TERM.
 */
#pragma once

#include "core/journal.h"
#include "os/loop.h"

struct task_signals {
    struct site_habits site;
    int warning;
    int held; /* From signals_open. */
    double began;
    double look_at;
};

/* Set the first three fields before. */
void task_signals_open(struct task_signals *self, struct loop *loop);
/* For each status that waitpid gives. True if a traced process had only stopped. */
bool task_signals_take(pid_t pid, int status);
