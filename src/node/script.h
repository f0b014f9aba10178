/* An existing batch script, started on its first node and signalled as its scheduler would have. */
#pragma once

#include "protocol/node_call.h"

/* Sets the call's kind of program: a script, or else a command. */
int script_layer(struct node_call *call);
/* An executable file in a folder that may not yet exist. */
int script_write_program(const char *folder, const char *name, const char *text, struct error *err);
