/*
 * The slots of a worker. A run needs room on this machine, by its ledger; a turn, where
 * `max_parallel` counts the runs of all machines; and for each further node, room on another.
 */
#pragma once

#include "jobs/slots.h"
#include "store/store.h"

/* For a process under a worker's lease. */
struct slots *shares_open(const struct store *store, long submission, struct error *err);
