/*
 * One node's part of one attempt, as layers around one another: the data cache, then the container,
 * then the agent. Each prepares something, runs the next, and cleans up after it.
 */
#pragma once

#include "protocol/channel.h"
#include "store/assignment.h"
#include "store/log_writer.h"

struct node_call {
    struct assignment *run; /* With `per_host` applied. */
    long node;
    struct channel channel; /* To the supervisor. */
    json_t *begin;          /* Its first message. */
    struct strvec env;      /* The program's, so far. */
    struct strvec mounts;   /* Paths that a container must see, beyond the run's own. */
};

typedef int node_layer(struct node_call *call);

/* Talks to the supervisor over `in` and `out`, and returns when nothing of the attempt is left. */
int node_main(struct assignment *run, long node, int in, int out);

/* Fills in `call` from `begin`, which it keeps a reference to. */
void node_call_begin(struct node_call *call, json_t *begin);
void node_call_free(struct node_call *call);

/* A writer for this node's logs, whose header has been written. */
struct log_writer *node_open_log(const struct node_call *call);
/* Takes `message` over. */
void node_tell(struct node_call *call, json_t *message);
/*
 * Adds to the attempt's record, under "nodes"[node][key]. Takes `value` over; keep it under 800
 * bytes.
 */
void node_tell_fact(struct node_call *call, const char *key, json_t *value);
/* For a layer that will not run the next: logs and reports why. `reason` is NULL after a stop. */
void node_give_up(struct node_call *call, int exit_code, const char *reason);
/* Has the supervisor said stop, or gone? It never blocks, and leaves the messages for the agent. */
bool node_must_stop(struct node_call *call);
