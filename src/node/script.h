/* An existing sbatch script, started on its batch host and signalled as Slurm would have. */
#pragma once

#include "protocol/node_call.h"

/* Sets the call's kind of program: a script, or else a command. */
int script_layer(struct node_call *call);
