/* What `shell` and `attach` share: a prompt, or one command, on a run's node. */
#pragma once

#include "cli/cli.h"
#include "protocol/message.h"
#include "slurm/step.h"
#include "store/assignment.h"

/*
 * For --forward. `launcher` is NULL where the node is this machine; remote/forward.h has the rest.
 */
int session_add_door(const struct invocation *call, const char *job, const char *node,
                     struct strvec *launcher, struct error *err);
/* The srun words for one task on this terminal, with all that the job holds on its node. */
int session_step_words(const struct assignment *run, enum step_claim claim, struct strvec *argv,
                       struct error *err);
/*
 * `launcher` leads to the node, and is empty for this machine. An empty `command` is a prompt, and
 * NULL the run's own. Returns as a command's main does.
 */
int session_open(const struct assignment *run, const struct begin *begin,
                 const struct strvec *launcher, const struct strvec *command, struct error *err);
