/*
 * What a supervisor has been given to carry a run in: its nodes, the way to start something on
 * them, and the scheduler that may take them away. It is all that src/exec/supervise knows of a
 * platform.
 */
#pragma once

#include <signal.h>

#include "core/state.h"
#include "protocol/message.h"
#include "store/assignment.h"

/* What the scheduler says of the job. Plain data, so that it can come through a pipe. */
struct notice {
    bool answered;
    bool is_assumed; /* The site lets no node ask, so this is what the job knew at its start. */
    bool over;       /* It is ending this job, or has. */
    bool requeued;   /* And will start it again. */
    bool preempted;  /* Also during the grace time. */
    bool timed_out;
    double start;    /* Unix seconds. */
    double end;      /* 0 without a limit. */
    double queued;   /* When it joined the queue, or rejoined it. */
    double eligible; /* From when it could have started. */
    long fenced;     /* Attempts up to this one are over, although the job goes on. */
};

/* A scheduler may send this to make the supervisor ask. It does nothing to a starting process. */
#define NUDGE_SIGNAL SIGURG

/* What a job that waits is to ask for. */
struct next_nodes {
    char *avoided; /* Replaces its list, unless NULL. */
    long fewest;
    long most;        /* 0 leaves its count as it is. */
    double wind_down; /* How long the job before this one took to leave its nodes, or 0. */
    long memory;      /* In bytes, on each node. 0 leaves it as it is. */
};

/* A worker's job, as the runs in one node's slots see it. None of them may end or requeue it. */
struct slot {
    const struct allocation *job;
    struct notice notice; /* As it was when the run was given its slot. */
    const char *lease;    /* The node's, which covers all that runs on it. */
    long cpus;            /* The places that the node's slots share. */
    bool is_new;          /* No run has had any of the job's time yet. */
};

/* A run that ends within this is brief: a power cut may cost its record. */
enum {
    BRIEF_SECONDS = 1
};

enum {
    MOST_BINDING_STEPS = 3
};

/* The commands that give ranks their bindings; see node/rank_bindings.h. */
struct binding_steps {
    struct strvec commands[MOST_BINDING_STEPS];
    size_t count;
    struct strvec env;
};

struct allocation {
    /*
     * Its part of the start event: job, plain_job_id, partition, log_start, hosts, gpus.
     */
    struct attempt_facts place;
    const char *host_list;
    const char *own_host;  /* The one that the supervisor is on. */
    const char *master;    /* Where the ranks meet; NULL for node 0, by its own name. */
    long nodes_on_machine; /* Of all the runs that may share one. */
    bool has_terminal;     /* The program gets this process's own standard streams. */

    const char *own_step; /* Of a guard whose attempt is over when that step is, or NULL. */
    bool has_stale_step;  /* An attempt that lost a node may still count as using the others. */

    /* Its agents are started by this many calls, each with a pipe from and to the supervisor. */
    long launches;
    pid_t (*launch)(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err);
    /* The words that run a command once on each node, and its environment. NULL on one machine. */
    void (*step)(const struct assignment *run, struct strvec *argv, struct strvec *env);
    /* Adds none if the ranks need no bindings. Fails if none suits `library`. May be NULL. */
    int (*binding_steps)(const struct allocation *self, const struct assignment *run,
                         enum mpi_library library, const char *name, struct binding_steps *steps,
                         struct error *err);
    struct site_habits site;
    int warning_signal; /* Of the programs in it. */

    /* That of its job. NULL where nobody limits the allocation, so that a run continues in it. */
    const struct platform *scheduler;
    const struct slot *slot; /* Instead of that, in a slot of a worker's job. */
    bool has_whole_job;      /* The run has had that job from its start. */
    /* After a brief run in this process: the agent that it keeps. The worker then syncs for it. */
    struct resident *resident;
    double kill_wait; /* From the scheduler's TERM to its KILL. */
    const char *log;
    struct strvec kept; /* Owns the texts above. */
};

#define AUTO_ALLOCATION CLEANUP(allocation_free) struct allocation

/* Takes `text` over, and gives it back. */
const char *allocation_keep(struct allocation *self, char *text);
void allocation_free(struct allocation *self);
/* The end of the job's own log. The caller frees it. */
char *allocation_last_words(const struct allocation *self);
/* Seconds of a job that are kept back from the program, to save the record and continue. */
double allocation_reserve(double limit, double warning_lead);
