/*
 * An attempt's right to run, on nodes that may be cut off while its successor starts elsewhere.
 *
 * The lease is an empty file. Each node's guard renews it by touching it, which always goes to the
 * file server, or else by hearing from the scheduler that the job still runs. Either proves that at
 * the moment of asking there was no successor, and is good for LEASE_SECONDS from that moment. A
 * successor removes the file and then waits as long; one in the same job first has the scheduler
 * fence the attempt off. Each side reads only its own clock.
 */
#pragma once

#include "backend/allocation.h"
#include "store/crew.h"

enum {
    LEASE_SECONDS = 45
};

/* Before the attempt is claimed, so that no successor can miss it. Gives the name, or NULL. */
char *lease_create(const char *records, long attempt, struct error *err);
/* False if it may still be there. */
bool lease_revoke(const char *records, const char *name);

/*
 * Guards `run->lease` while `work` runs in a child, and gives that child's exit status. All below
 * this process is paused while the lease is in doubt, and killed once it is lost. The guard itself
 * never waits for a disk or a scheduler.
 */
int lease_guard(const struct allocation *allocation, struct assignment *run,
                int (*work)(struct assignment *run));
/* The same for the lease of one node of a worker, which covers all the runs there. */
int lease_guard_worker(const struct allocation *allocation, const struct crew *crew,
                       const char *lease, int (*work)(void *context), void *context);
