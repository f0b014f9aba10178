/* Making sure, before an attempt touches the run's folder, that no earlier one is still at work. */
#pragma once

#include "exec/supervise/supervisor.h"

/* Is there an attempt before the current one that did not report from every node that it ended? */
bool succession_is_in_doubt(const struct supervisor *self);
/* Revokes their leases and waits those out. False if a cancel or TERM came first. */
bool succession_await(struct supervisor *self);
/* After that wait: an attempt that was given up has finished the work in the meantime. */
bool succession_is_needless(const struct supervisor *self);
