/*
 * A worker's slots at work. Each has a process, its carrier, in which runs are supervised. After a
 * brief run a carrier waits for another, which spares thousands of them their own processes and
 * syncs.
 */
#pragma once

#include "backend/backend.h"
#include "os/loop.h"
#include "worker/source.h"

struct carriers {
    const struct order *order;
    struct run_source *source;
    struct slots *slots;
    const struct tenancy *tenancy; /* NULL on this machine. */
    /* May be NULL. `status` is as for source_ended. */
    void (*ended)(void *context, long index, int status, double seconds);
    void *context;

    struct carrier *items;
    size_t count;
    int reports[2];
    struct errand sync;
    double sync_at;
    double sync_began;
    bool owes_sync;
};

/* Set the first group of fields before. The loop must pass the children that end to `reap`. */
int carriers_open(struct carriers *self, struct loop *loop, struct error *err);
void carriers_reap(void *context, pid_t pid, int status);
/* Starts the source's runs while they fit. True if one is left waiting for room. */
bool carriers_fill(struct carriers *self);
/* Sends away those that have no run. */
void carriers_dismiss_idle(struct carriers *self);
/* Sends TERM to the supervisors of runs that have been cancelled. */
void carriers_pass_on_cancels(struct carriers *self);
/* Sends USR1 to every supervisor. */
void carriers_warn(const struct carriers *self);
/* The seconds for which the runs under way have run, added up. */
double carriers_busy_seconds(const struct carriers *self);
void carriers_close(struct carriers *self);

/* Supervises one run in this process, and gives the exit status. */
int carry_run(const struct order *order, long index, const struct grant *grant);
