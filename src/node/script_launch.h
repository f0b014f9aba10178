/* Starting an existing sbatch script on its batch host as Slurm would have, and signalling it. */
#pragma once

#include "node/ranks.h"
#include "protocol/node_call.h"

/* Gives the command for the script's frozen copy, and sets the variables that it expects. */
int script_launch_prepare(const struct node_call *call, struct strvec *argv, struct strvec *env,
                          struct error *err);
/* Opens its --output and --error files as copies of the log. Returns its --input, or STDIO_NULL. */
int script_open_streams(const struct node_call *call, const struct strvec *env,
                        struct ranks *ranks);
/* Sends the script's own --signal where sbatch would have. False if nothing was there to get it. */
bool script_send_signal(const struct node_call *call, pid_t script, int signal_number);
/* TERM for the script and its steps, but not for srun, which would answer it by killing them. */
void script_terminate(const struct node_call *call);
