/*
 * What only the scheduler can give a rank: a way to MPI's process manager, and its own GPUs and
 * CPUs.
 *
 * For those the supervisor starts a step with a task for each rank. Such a task is a seat. It tells
 * its node's agent what it has been given, and stays until the ranks have gone. The agent still
 * starts the ranks, so their logs, warnings and ends are as ever. MPI may need several such steps.
 */
#pragma once

#include <sched.h>

#include "model/platform.h"
#include "os/loop.h"
#include "protocol/message.h"

struct seat {
    struct strvec env;
    cpu_set_t cpus;
    int pmi; /* -1 for none. */
    bool may_be_confined;
};

struct seats {
    struct seat *items; /* By local rank; NULL where the ranks need none. */
    long count;
    int listener;
    int *holders; /* A seat's task ends when its connection closes. */
    size_t holder_count;
    double give_up_at;
    struct message start; /* The one that waits for them. */
    /* Called once for each wait. `problem` is NULL when all have come. */
    void (*done)(void *context, const struct start *start, const char *problem);
    void *context;
    const struct platform_variables *variables;
};

/* Set the last three members before. */
void seats_open(struct seats *seats, struct loop *loop);
/* `env` is the agent's, which names its node. */
void seats_await(struct seats *seats, const struct message *start, long ranks,
                 const struct strvec *env);
/* Ends the wait, if there is one. */
void seats_give_up(struct seats *seats, const char *problem);
void seats_release(struct seats *seats);

/* Between these two, a child of ours takes that rank's seat. `env` starts as the node's. */
void seats_enter(struct seats *seats, long local_rank, struct strvec *env, cpu_set_t *earlier);
void seats_leave(struct seats *seats, long local_rank, const cpu_set_t *earlier);

/* What the scheduler has told a seat's task. */
struct seat_task {
    const char *node;
    long local_rank;
    bool may_be_confined; /* So that its GPUs have other numbers than the agent knows them by. */
    const char *const *variables; /* Patterns of those that are the rank's. */
};

int seat_main(const char *name, const struct seat_task *task);
