/* The processes that an agent starts, and the pipes that carry their output to the logs. */
#pragma once

#include <poll.h>

#include "os/spawn.h"
#include "store/log_writer.h"

struct rank {
    pid_t pid;      /* 0 before it starts and after it ends. */
    int readers[2]; /* By enum log_stream. */
    int writers[2]; /* Kept open, so that every process of this rank prints to the same log. */
    double complained_at; /* When its latest burst on standard error began. */
    double heard_at;
};

struct ranks {
    struct rank *items;
    long count;
    struct log_writer *log;
    char *buffer;
    bool shares_pipe; /* Both streams count as standard output, which keeps their order exact. */
    bool has_copies;
    int copies[2]; /* Files that get the output too, by stream; -1 for none. */
};

/* Takes `log` over. */
int ranks_open(struct ranks *ranks, long count, struct log_writer *log, struct error *err);
void ranks_close(struct ranks *ranks);
/* Starts a process whose output goes to this rank's log. */
pid_t ranks_spawn(struct ranks *ranks, long local_rank, struct spawn how, struct error *err);
/* The local rank with this pid, or -1. */
long ranks_find(const struct ranks *ranks, pid_t pid);
bool ranks_any_alive(const struct ranks *ranks);

/* Fills 2 * count entries. */
void ranks_watch(const struct ranks *ranks, struct pollfd *entries);
/* Copies what poll() found waiting. True if there was any. */
bool ranks_pump(struct ranks *ranks, const struct pollfd *entries);
/* Copies what this rank's pipes hold now. */
void ranks_drain(struct ranks *ranks, long local_rank);
