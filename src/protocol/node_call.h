/*
 * One node's part of one attempt, as layers around one another. Each prepares something, runs the
 * next, and cleans up after it. node/node.c lists them.
 */
#pragma once

#include <signal.h>

#include "protocol/channel.h"
#include "store/assignment.h"
#include "store/log_writer.h"

struct node_call;
/* Returns an exit status, which counts only on a terminal. */
typedef int node_layer(struct node_call *call);

struct node_call {
    struct assignment *run; /* With `per_host` applied. */
    long node;
    struct channel channel;             /* To the supervisor. */
    struct begin begin;                 /* Borrowed. */
    struct strvec env;                  /* The program's, so far. */
    struct strvec mounts;               /* Paths that a container must see, beyond the run's own. */
    const struct program_kind *program; /* From the script layer on. */
    node_layer *const *layers;
    int depth;             /* How many of them have been entered. */
    bool on_terminal;      /* One program runs on our own streams, and nobody hears the channel. */
    bool has_command;      /* It replaces the run's own. */
    struct strvec command; /* Empty for a prompt. */
    bool stays;            /* Its process will serve another run. */
    bool is_kept;          /* In a container whose keeper passes signals to every process. */
};

#define AUTO_NODE_CALL CLEANUP(node_call_free) struct node_call

/* The lease's guard has been killed. An agent clears its node and leaves; other layers just die. */
#define UNGUARDED_SIGNAL SIGPWR
/* Schedulers and terminals send these to all, and none of ours may die of them. CHLD is first. */
extern const int node_held_signals[];

int node_next_layer(struct node_call *call);
void node_call_free(struct node_call *call);

/* For a process that may not see the store. It supplies the descriptors and the layers. */
struct decoded_call {
    struct node_call call;
    struct store store;
    struct plan plan; /* Only its head: a job list may be huge, and the settings have been taken. */
    struct assignment run;
    struct message begin;
};

#define AUTO_DECODED_CALL CLEANUP(decoded_call_free) struct decoded_call

json_t *node_call_encode(const struct node_call *call);
void node_call_decode(struct decoded_call *decoded, json_t *object);
void decoded_call_free(struct decoded_call *decoded);

/* A writer for this node's logs, whose header has been written. */
struct log_writer *node_open_log(const struct node_call *call);
/* With a new writer each time, since an inner layer may have written in between. */
void node_note(const struct node_call *call, const char *text);
/* Cuts the message's text where a launcher would split the line. */
void node_tell(struct node_call *call, struct message message);
/* Adds to the attempt's record, under "nodes"[node][key]. Takes `value` over; keep it short. */
void node_tell_fact(struct node_call *call, const char *key, json_t *value);
/*
 * For a layer that will not run the next: logs and reports why, and gives what the layer returns.
 * `reason` is NULL after a stop.
 */
int node_give_up(struct node_call *call, int exit_code, const char *reason);
/* The same, on evidence against the node and not the program: the run goes on without it. */
int node_give_up_as_faulty(struct node_call *call, const char *reason);
/* Has the supervisor said stop, or gone? It never blocks, and leaves the messages for the agent. */
bool node_must_stop(struct node_call *call);
