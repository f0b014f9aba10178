/* Another stint, started by the server and heard through its event loop. */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/strbuf.h"

/* Set the first three. Zeroed otherwise means that it is not running. */
struct child {
    void (*on_output)(void *context); /* Or NULL. */
    void (*on_exit)(void *context, int exit_code);
    void *context;

    pid_t pid;
    struct bufferevent *streams[3];
    struct strbuf out;
    struct strbuf err; /* Its last part. */
};

/* It has no terminal, so it cannot prompt, and Ctrl-C does not cut it short. */
int child_start(struct child *child, struct event_base *events, const char *const *words,
                struct error *err);
void child_send(struct child *child, const struct strbuf *bytes);
/* Ends it if it is running, without on_exit. */
void child_free(struct child *child);
