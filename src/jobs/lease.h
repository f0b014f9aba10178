/*
 * The right to run on nodes that may be cut off while a successor starts elsewhere. An attempt
 * holds one, or the node of a worker holds one for all that runs on it.
 *
 * The lease is an empty file. Each node's guard renews it by touching it, which always goes to the
 * file server, or else by hearing from the scheduler that the job still runs. Either proves that at
 * the moment of asking there was no successor, and is good for LEASE_SECONDS from that moment. A
 * successor revokes it and then waits as long; one in the same job first has the scheduler fence
 * the attempt off. Each side reads only its own clock.
 */
#pragma once

#include "jobs/allocation.h"

enum {
    LEASE_SECONDS = 45
};

struct lease {
    const char *folder;
    const char *name;
    const struct assignment *run; /* If it is an attempt's, which a cancel or a fence can end. */
    long node;                    /* Of that attempt, for which its guard sends heartbeats. */
};

/* For the attempt or worker `number`, before any record names it. Gives the name, or NULL. */
char *lease_create(const char *folder, long number, struct error *err);
/* For its holder, when nothing runs under it any more. Here and below, `name` may be NULL. */
void lease_release(const char *folder, const char *name);
/* Tells its guards to kill what they guard. False if they may still be able to renew it. */
bool lease_revoke(const char *folder, const char *name);
/* Released, revoked or deleted. Nothing new may start under it. */
bool lease_is_gone(const char *folder, const char *name);

/*
 * Guards it while `work` runs in a child, and gives that child's exit status. All below this
 * process is paused while the lease is in doubt, and killed once it is lost. The guard itself never
 * waits for a disk or a scheduler.
 */
int lease_guard(const struct allocation *allocation, struct lease lease, int (*work)(void *context),
                void *context);
