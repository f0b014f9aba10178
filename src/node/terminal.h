/* One program in the foreground, on this process's standard streams, with a run's node prepared. */
#pragma once

#include "protocol/node_call.h"

/* Runs a command in the foreground as it is, and passes signals on. Its exit status, or -1. */
int terminal_spawn(const char *const *argv, const struct strvec *env, struct error *err);
/* The innermost layer where there is no supervisor. */
int terminal_layer(struct node_call *call);
