/*
 * A task's `output` and `error`: its ranks' lines, copied from the logs as they grow. The
 * supervisor alone writes them, since appends from several hosts overwrite one another on NFS.
 */
#pragma once

#include "exec/supervise/supervisor.h"
#include "os/loop.h"

struct log_copy;

/* NULL if the run has neither setting. What goes wrong is added to `notices`. */
struct log_copy *log_copy_start(const struct supervisor *self, struct loop *loop,
                                struct strvec *notices);
/* Copies the rest. */
void log_copy_finish(struct log_copy *copy);
