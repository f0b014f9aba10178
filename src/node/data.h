#pragma once

#include "node/node.h"

/* Stages the run's data and makes its scratch space, runs `next`, and cleans up. */
int data_layer(struct node_call *call, node_layer *next);
/* The roles in which this module starts stint. -1 if `argv` names none. */
int data_internal_main(const char *const *argv);
