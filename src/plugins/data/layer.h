/*
 * A node's datasets and scratch space. For each dataset a stager lists the source, opens a view of
 * it in the cache and fills that view; see stager.h, cache.h and fill.h.
 */
#pragma once

#include "protocol/node_call.h"

/* Stages the run's data and makes its scratch space, runs the next layer, and cleans up. */
int data_layer(struct node_call *call);
/* Drops a hold_owner's holds on this node, and removes what nobody wants. `scratch` may be NULL. */
void data_release(const char *scratch, const char *owner);
/* The roles in which this module starts stint. -1 if `argv` names none. */
int data_internal_main(const char *const *argv);
/* Clears what it has kept for the next call of a process that stays. */
void data_layer_retire(void);
