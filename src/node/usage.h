/* What a node's share of an attempt uses. */
#pragma once

#include "os/loop.h"
#include "protocol/node_call.h"

struct usage;

struct usage *usage_start(struct node_call *call, struct loop *loop);
/* Reports through node_tell_fact, once every descendant has been reaped, and frees `usage`. */
void usage_finish(struct usage *usage);
