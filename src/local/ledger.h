/*
 * How local queues share the machine without a daemon. A file on a local disk lists them in the
 * order of their arrival, each with what its runs hold and what its next run wants. Entries of dead
 * processes do not count, so a kill or a reboot leaves nothing to repair.
 */
#pragma once

#include "base/error.h"
#include "local/machine.h"

struct ledger {
    int folder_fd;
    int fd;
    json_t *queues; /* While locked. */
    /* {process, submission, holds: [{process, cpus, gpus}], wants: {cpus, gpus, among}} */
    json_t *mine;
};

int ledger_open(struct ledger *ledger, const char *home, long submission, struct error *err);
/* Safe in a forked child. */
void ledger_close(struct ledger *ledger);

void ledger_lock(struct ledger *ledger);
void ledger_save_and_unlock(struct ledger *ledger);

/* These need the lock. */
long ledger_runs_of_submission(const struct ledger *ledger);
/* True, with the GPUs, if the demand fits beside what is held and what earlier queues wait for. */
bool ledger_fits(const struct ledger *ledger, struct demand demand, const struct strvec *among,
                 struct strvec *gpus);
void ledger_hold(struct ledger *ledger, pid_t pid, struct demand demand, const struct strvec *gpus);
/* NULL means that this queue waits for nothing. */
void ledger_want(struct ledger *ledger, const struct demand *demand, const struct strvec *among);

/* Takes effect at the next save. */
void ledger_release(struct ledger *ledger, pid_t pid);
