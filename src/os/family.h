/*
 * A process's descendants. A process that calls family_adopt_orphans keeps all of them below
 * itself, even those that start their own session, so none can escape a clean-up.
 */
#pragma once

#include "os/process.h"

/* A local queue that a run started belongs to its own submission, so clean-ups pass it over. */
#define QUEUE_PROCESS_NAME "stint-queue"
/* So is the process that measures a run, which the agent ends by itself. */
#define SAMPLER_PROCESS_NAME "stint-usage"

struct family {
    struct process_info *members; /* Parents come before their children. */
    size_t count;
};

#define AUTO_FAMILY CLEANUP(family_free) struct family

void family_adopt_orphans(void);
/* Everything below `root`, less the `spared` processes and what is below them. */
struct family family_read(pid_t root, const pid_t *spared, size_t spared_count);
void family_free(struct family *family);
/* True if anything but a local queue is left below this process. */
bool family_remains(void);
/* Signals all of this process's descendants. */
void family_signal(int signal_number);
/* Kills and reaps this process's descendants, and returns once they are gone. */
void family_kill(const pid_t *spared, size_t spared_count);
