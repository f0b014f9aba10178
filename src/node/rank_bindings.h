/*
 * What only the scheduler can give a rank: a way to MPI's process manager, and its own GPUs and
 * CPUs.
 *
 * For those the supervisor starts a step with a task for each rank. Such a task is a rank binding.
 * It tells its node's agent what it has been given, and stays until the ranks have gone. The agent
 * still starts the ranks, so their logs, warnings and ends are as ever. MPI may need several such
 * steps.
 */
#pragma once

#include <sched.h>

#include "core/platform.h"
#include "os/loop.h"
#include "protocol/message.h"

struct binding {
    struct strvec env;
    cpu_set_t cpus;
    int pmi; /* -1 for none. */
    bool may_be_confined;
};

struct bindings {
    struct binding *items; /* By local rank; NULL where the ranks need none. */
    long count;
    int listener;
    int *holders; /* A rank binding's task ends when its connection closes. */
    size_t holder_count;
    double give_up_at;
    struct message start; /* The one that waits for them. */
    /* Called once for each wait. `problem` is NULL when all have come. */
    void (*done)(void *context, const struct start *start, const char *problem);
    void *context;
    const struct platform_variables *variables;
};

/* Set the last three members before. */
void bindings_open(struct bindings *bindings, struct loop *loop);
/* `env` is the agent's, which names its node. */
void bindings_await(struct bindings *bindings, const struct message *start, long ranks,
                    const struct strvec *env);
/* Ends the wait, if there is one. */
void bindings_give_up(struct bindings *bindings, const char *problem);
void bindings_release(struct bindings *bindings);

/* Between these two, a child of ours takes that rank's binding. `env` starts as the node's. */
void bindings_enter(struct bindings *bindings, long local_rank, struct strvec *env,
                    cpu_set_t *earlier);
void bindings_leave(struct bindings *bindings, long local_rank, const cpu_set_t *earlier);

/* What the scheduler has told a rank binding's task. */
struct binding_task {
    const char *node;
    long local_rank;
    bool may_be_confined; /* So that its GPUs have other numbers than the agent knows them by. */
    const char *const *variables; /* Patterns of those that are the rank's. */
};

int binding_main(const char *name, const struct binding_task *task);
