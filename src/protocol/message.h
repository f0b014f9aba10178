/*
 * What a supervisor and its agents tell one another. Both ends are the same binary, so these may
 * change from one release to the next. In the order of an attempt:
 *
 *     To every agent   From each         Meanwhile
 *   1 begin                              Health checks, staging, the container and `setup`.
 *   2                  ready, unready    Node 0 names the ranks' meeting place.
 *   3 start            active, fact,     The ranks run. A preflight or a trial ends with exit and
 *                      present           ready, and 3 repeats. abort ends a failed trial.
 *   4 warn, signal     warned,           The deadline is near, or a signal came from outside.
 *                      terminated
 *   5 stop             blocked           After a failure, a stall, a cancel or the deadline.
 *   6                  exit, then done   `teardown` has run, and nothing is left on that node.
 */
#pragma once

#include "base/record.h"

enum message_kind {
    MESSAGE_NONE,
    /* To every agent: */
    MESSAGE_BEGIN,
    MESSAGE_MEET, /* Both ways, with `start.master` and `start.port`, if setup is to know them. */
    MESSAGE_START,
    MESSAGE_ABORT, /* Kill this trial's ranks, and stay. */
    MESSAGE_WARN,
    MESSAGE_SIGNAL,
    MESSAGE_STOP,
    MESSAGE_UNBOUND, /* A step of rank bindings has ended, for `unready.reason`. */
    /* From one: */
    MESSAGE_READY,
    MESSAGE_UNREADY,
    MESSAGE_ACTIVE,
    MESSAGE_WARNED,
    MESSAGE_TERMINATED, /* TERM has reached it from outside. */
    MESSAGE_BLOCKED,
    MESSAGE_EXIT,
    MESSAGE_FACT,
    MESSAGE_DONE,
    MESSAGE_PRESENT, /* From its guard, at any time. */
    /* Before and after those, for an agent that is resident: */
    MESSAGE_ASSIGN,
    MESSAGE_IDLE,
};

enum step {
    STEP_NONE,
    STEP_PREFLIGHT,
    STEP_EVICT,
    STEP_TRIAL,
    STEP_PROGRAM
};

enum mpi_library {
    MPI_UNSEEN,
    MPI_MPICH, /* Or one that is made from it, such as Intel's and MVAPICH. */
    MPI_OPEN_MPI,
    MPI_ANY
};

/* What a node must know before it prepares itself. */
struct begin {
    long attempt;
    long deadline; /* Unix seconds; 0 for none. */
    const char *hosts;
    const char *first_host;
    const char *job_id;
    const char *partition;
    const char *checkpoint; /* The newest whole one, if any. */
    bool hook_resumes;      /* So the framework needs no words for that. */
    long nodes_on_machine;
    bool passes_signals;    /* Those from outside reach the agent, but not its program. */
    bool has_survivors;     /* Processes of an earlier attempt may be left on the node. */
    bool records_exit;      /* It is the only agent, and on the supervisor's host. */
    double announce_every;  /* How often to say that there is output; 0 for never. */
    struct strvec gpus;     /* By node, as in CUDA_VISIBLE_DEVICES; empty if they are left alone. */
    struct optional beside; /* For a terminal: the node of a live attempt that it joins. */
};

struct start {
    enum step step;
    long trial;
    const char *note;
    const char *master;
    long port;
    const char *bindings; /* Their name, if the ranks are to wait for their bindings. */
    long binding_steps;
};

struct stop {
    double grace;    /* Until KILL. */
    double patience; /* Until TERM, since the scheduler's own may be on its way. */
    bool diagnose;
};

struct rank_exit {
    long rank;
    int exit_code;
    int signal;
    bool stopped; /* It only died of being stopped. */
    bool out_of_memory;
    const char *remark; /* On a line of its script that failed. */
    double trouble_age; /* Seconds since it began to complain. */
};

/* Only the part that is named after its kind counts. */
struct message {
    enum message_kind kind;
    long node; /* Of the agent that sent it. */
    struct begin begin;
    struct start start;
    struct stop stop;
    struct rank_exit exit;
    /* clang-format off */
    struct { int number; bool warns; } signal; /* For a script; or what has warned it. */
    struct { const char *host; long port; enum mpi_library mpi; const char *program; } ready;
    struct { int exit_code; const char *reason; bool node_is_faulty; } unready;
    struct { long rank; const char *on; } blocked;
    struct { const char *key; json_t *value; } fact;
    struct { bool asked; double finished_at; /* 0 unless its ranks did so undisturbed. */ } done;
    struct { long round; long index; } assign;
    /* clang-format on */
    json_t *source; /* Of one that was received, which borrows from it. */
};

#define AUTO_MESSAGE CLEANUP(message_free) struct message

json_t *message_encode(const struct message *message);
/* Keeps a reference to `object`. */
struct message message_decode(json_t *object);
void message_free(struct message *message);
