/*
 * A process's descendants. A process that calls process_tree_adopt_orphans keeps all of them below
 * itself, even those that start their own session, so none can escape a clean-up.
 */
#pragma once

#include "os/process.h"

/* A local queue or a notice that a run started belongs to another, so clean-ups pass it over. */
#define QUEUE_PROCESS_NAME "stint-queue"
#define NOTIFIER_PROCESS_NAME "stint-notify"
/* So is the process that measures a run, which the agent ends by itself. */
#define SAMPLER_PROCESS_NAME "stint-usage"
/* And those that serve a whole job, and end with it. */
#define STANDBY_PROCESS_NAME "stint-standby"
/* This one takes TSTP in place of STOP, and passes it into a container that is not below it. */
#define DAEMON_CLIENT_PROCESS_NAME "stint-docker"

struct process_tree {
    struct process_info *members; /* Parents come before their children. */
    size_t count;
};

#define AUTO_PROCESS_TREE CLEANUP(process_tree_free) struct process_tree

void process_tree_adopt_orphans(void);
/* Everything below `root`, less the `spared` processes and what is below them. */
struct process_tree process_tree_read(pid_t root, const pid_t *spared, size_t spared_count);
void process_tree_free(struct process_tree *tree);
bool process_tree_has(const struct process_tree *tree, pid_t pid);
/* True if anything but a local queue is left below this process. */
bool process_tree_remains(void);
/* Signals all of this process's descendants. */
void process_tree_signal(int signal_number);
/* Kills and reaps this process's descendants, and returns once they are gone. */
void process_tree_kill(const pid_t *spared, size_t spared_count);
