/*
 * The one event loop: descriptors, timers, signals and children. Their state stays with the caller,
 * who switches a source off by setting its descriptor to -1 or its time to INFINITY. In each turn
 * the handlers run in the order in which they were added. Zeroed means empty.
 */
#pragma once

#include <math.h>
#include <sys/types.h>

#include "base/strbuf.h"

typedef void loop_handler(void *context);
typedef void signal_handler(void *context, int number);
typedef void exit_handler(void *context, pid_t pid, int status);

struct loop {
    struct loop_source *sources;
    size_t count;
};

#define AUTO_LOOP CLEANUP(loop_free) struct loop

void loop_free(struct loop *loop);
void loop_read(struct loop *loop, int *fd, loop_handler *ready, void *context);
void loop_write(struct loop *loop, int *fd, loop_handler *ready, void *context);
/* `due` is on the steady clock, and becomes INFINITY as it fires. With no handler it only wakes. */
void loop_timer(struct loop *loop, double *due, loop_handler *fire, void *context);
/* `fd` is from signals_open. With `reaped`, every child that ends is reaped. Either may be NULL. */
void loop_signals(struct loop *loop, int *fd, signal_handler *caught, exit_handler *reaped,
                  void *context);
/* Waits until something happens, and runs its handlers. */
void loop_turn(struct loop *loop);

/* Work that may block, done by a child so that the loop goes on. */
struct background_call {
    void (*work)(void *context, struct strbuf *answer); /* In the child, with no files open. */
    loop_handler *done; /* The answer is empty if the child was killed or could not be made. */
    void *context;
    struct strbuf answer;
    int fd; /* -1 unless it is under way. */
    pid_t pid;
};

/* Set the first three fields before. It may then be started any number of times, one at a time. */
void loop_background_call(struct loop *loop, struct background_call *background);
void background_call_start(struct background_call *background);
/* Kills it if it is under way, and frees its answer. */
void background_call_stop(struct background_call *background);
