/* The record of how an attempt ended, with its reason in plain words. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* It borrows from `found`. `idle` says that the attempt left the checkpoint unchanged. */
struct attempt_facts ending_event(const struct supervisor *self, const struct findings *found,
                                  enum verdict verdict, bool idle);
/* An event that overturns a verdict of "continue". */
struct attempt_facts ending_correction(enum verdict verdict, const char *reason);
/* One that is for a cancel. */
struct attempt_facts ending_cancelled(void);
