/* What `shell` and `attach` share: a prompt, or one command, on a run's node. */
#pragma once

#include "client/cli/cli.h"
#include "protocol/message.h"
#include "store/assignment.h"

/* An empty `command` is a prompt, and NULL the run's own. Returns as a command's main does. */
int session_open(const struct invocation *call, struct visit visit, const struct begin *begin,
                 const struct strvec *command, struct error *err);
