/* Noticing that an existing script has submitted its own successor, so that we add no second. */
#pragma once

#include "supervise/findings.h"
#include "supervise/supervisor.h"

/* After `stint cancel`, it also cancels that successor. */
void resubmission_find(struct supervisor *self, struct findings *found, double started);
