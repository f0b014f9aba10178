/*
 * May a job that has just started begin an attempt of its run? A scheduler can start a job that we
 * gave up for lost, or one that was cancelled while the controller was away. This rule, with the
 * claim on the attempt's file, is why a run never has two live attempts.
 */
#pragma once

#include "core/attempt.h"
#include "core/journal.h"

enum admission {
    ADMIT_START,
    ADMIT_AFTER_CLOSING, /* First give a verdict to this job's previous attempt, which died. */
    ADMIT_NO_ENDED,
    ADMIT_NO_CANCELLED,
    ADMIT_NO_DUPLICATE, /* Another job has the run. */
};

/* `last` is the run's latest attempt, or NULL. */
enum admission admission_for(const struct journal *journal, long index, long round,
                             const char *job_id, const struct attempt *last);
