/* `health`: a node checks itself before anything else of an attempt, even before it writes a log.
 */
#pragma once

#include "protocol/node_call.h"

struct health_finding {
    char *fault;     /* NULL on a sound node, and where no check was asked for. */
    bool is_evident; /* It is the node's fault, and not the check's. */
    bool may_hang;   /* So would a write to the log. */
};

/* Runs the checks side by side, each within its limit, and sends the node's report. */
struct health_finding health_examine(struct node_call *call);
/* Tells the supervisor that the node is unready, and gives what a layer would return. */
int health_give_up(struct node_call *call, const struct health_finding *finding);
