/*
 * Delivers the warning signal to the topmost processes that have a handler for it. Wrappers above
 * them and workers below them get nothing, and neither does a process that it would kill.
 */
#pragma once

#include "os/process_tree.h"

struct warning {
    int signal_number;
    bool through_srun; /* Which passes it on to tasks that we cannot see. */
    struct process_tree
        passed; /* Already warned, below one that was, or not part of the program. */
};

/* What is running now, such as a server that `setup` started, will never be warned. */
void warning_spare_current(struct warning *warning);
/* Looks once, and returns how many processes it has just warned. Call again for late handlers. */
size_t warning_deliver(struct warning *warning);
