/* The processes that an agent starts, and the pipes that carry their output to the logs. */
#pragma once

#include "os/loop.h"
#include "os/spawn.h"
#include "protocol/node_call.h"

struct rank_pipe {
    struct ranks *ranks;
    long local_rank;
    enum log_stream stream;
    int reader;
    int writer; /* Kept open, so that every process of this rank prints to the same log. */
};

struct rank {
    pid_t pid; /* 0 before it starts and after it ends. */
    struct rank_pipe pipes[2];
    double complained_at; /* When its latest burst on standard error began. */
    double heard_at;
    char last_words[256]; /* The end of its standard error. */
    int lifeline;
};

struct ranks {
    struct node_call *call;
    struct rank *items;
    long count;
    struct log_writer *log;
    char *buffer;
    double flush_at;
    double announce_at; /* The earliest time for the next MESSAGE_ACTIVE. */
    bool shares_pipe;   /* Both streams count as standard output, which keeps their order exact. */
    bool has_copies;
    int copies[2]; /* Files that get the output too, by stream; -1 for none. */
};

/* From here on `loop` copies their output. Close them even after a failure. */
int ranks_open(struct ranks *ranks, struct node_call *call, struct loop *loop, struct error *err);
void ranks_close(struct ranks *ranks);
/* The beginnings of a process whose output goes to this rank's log. */
struct spawn ranks_process(const struct ranks *ranks, long local_rank);
bool ranks_any_alive(const struct ranks *ranks);
/* Copies what this rank's pipes hold now. */
void ranks_drain(struct ranks *ranks, long local_rank);
