/*
 * A worker's slots at work. Each has a process in which runs are supervised. After a brief run that
 * process waits for another, which spares thousands of them their own processes and syncs.
 */
#pragma once

#include "exec/worker/source.h"
#include "jobs/dispatch.h"
#include "os/loop.h"

struct slot_processes {
    const struct order *order;
    struct run_source *source;
    struct slots *slots;
    const struct slot *slot; /* NULL on this machine. */
    long most_runs;          /* At a time, if that is known; else 0. */
    /* May be NULL. `status` is as for source_ended. */
    void (*ended)(void *context, long index, int status, double seconds);
    void *context;

    struct slot_process *items;
    size_t count;
    int reports[2];
    struct background_call sync;
    double sync_at;
    double sync_began;
    bool owes_sync;
};

/* Set the first group of fields before. The loop must pass the children that end to `reap`. */
int slot_processes_open(struct slot_processes *self, struct loop *loop, struct error *err);
void slot_processes_reap(void *context, pid_t pid, int status);
/* Starts the source's runs while they fit. True if there is no room for more. */
bool slot_processes_fill(struct slot_processes *self);
/* Sends away those that have no run. */
void slot_processes_dismiss_idle(struct slot_processes *self);
/* Sends TERM to the supervisors of runs that have been cancelled. */
void slot_processes_pass_on_cancels(struct slot_processes *self);
/* Sends USR1 to every supervisor. */
void slot_processes_warn(const struct slot_processes *self);
/* The seconds for which the runs under way have run, added up. */
double slot_processes_busy_seconds(const struct slot_processes *self);
void slot_processes_close(struct slot_processes *self);

/* Supervises one run in this process, and gives the exit status. */
int carry_run(const struct order *order, long index, const struct grant *grant);
