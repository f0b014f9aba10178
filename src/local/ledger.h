/*
 * How the workers of this machine share it without a daemon. A file on a local disk lists them in
 * the order of their arrival, each with what its runs hold and what its next run wants. Entries of
 * dead processes do not count, so a kill or a reboot leaves nothing to repair.
 */
#pragma once

#include "backend/slots.h"
#include "store/store.h"

/* Submission 0 is a shell, which takes GPUs but no CPUs. NULL on failure. */
struct slots *ledger_open(const struct store *store, long submission, struct error *err);
