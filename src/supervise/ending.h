/* The record of how an attempt ended, with its reason in plain words. */
#pragma once

#include "supervise/findings.h"
#include "supervise/supervisor.h"

/* `idle` says that the attempt left the checkpoint unchanged. */
json_t *ending_event(const struct supervisor *self, const struct findings *found,
                     enum verdict verdict, bool idle);
/* An event that overturns a verdict of "continue". */
json_t *ending_correction(enum verdict verdict, const char *reason);
