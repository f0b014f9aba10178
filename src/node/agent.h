/*
 * The innermost layer of a node: run the shell steps, start the ranks, warn them, stop them, and
 * report. It decides nothing about the run. It takes everything below its process for the
 * program's, and kills all of that when the attempt ends or the supervisor goes.
 */
#pragma once

#include "protocol/node_call.h"

int agent_layer(struct node_call *call);
