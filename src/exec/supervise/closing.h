/* Giving an attempt its verdict: by its own supervisor or, if that has died, by whoever finds it.
 */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

/* The end of the last attempt. It borrows from `found`. `checkpoint` is the stamp at its start. */
struct attempt_facts attempt_judge(const struct supervisor *self, struct findings *found,
                                   const char *checkpoint);

/* What is known of a supervisor's death, beyond its attempt's record. */
struct death {
    enum ended_by cause;             /* If the scheduler has said. */
    const char *reason;              /* If it has not. */
    bool was_requeued;               /* Its job has started again. */
    bool left_nothing;               /* Its processes on this node are known to be gone. */
    const struct resubmission *link; /* The job as which its script had submitted itself. */
};

/*
 * The one way to end the last attempt for a supervisor that is dead. Of several who try, the first
 * decides, and `self->attempts` then has that end.
 */
int attempt_close(struct supervisor *self, struct death death, struct error *err);

/* These are for a supervisor whose last attempt has ended the run. The second runs `notify`. */
void attempt_save_end(const struct supervisor *self);
void attempt_give_notice(void *supervisor);
