/* What a node's share of an attempt uses. Times are on the steady clock. */
#pragma once

#include "protocol/node_call.h"

struct usage;

struct usage *usage_start(const struct node_call *call);
/* When the next sample is due; INFINITY for never. */
double usage_next_sample(const struct usage *usage);
/* Never blocks for long: the agent is also copying the ranks' output. */
void usage_sample(struct usage *usage, struct node_call *call);
/* Reports through node_tell_fact, once every descendant has been reaped, and frees `usage`. */
void usage_finish(struct usage *usage, struct node_call *call);
