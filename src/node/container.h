#pragma once

#include "node/node.h"

/* Runs the agent: inside the run's container if it has one, else in this process. */
int container_layer(struct node_call *call);
/* The roles in which this module starts stint. -1 if `argv` names none. */
int container_internal_main(const char *const *argv);
/* Removes this user's containers on this machine whose runs were killed. Nearly free if there are
 * none. */
void container_remove_orphans(void);
