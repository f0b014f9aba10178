/* This machine's end of a forwarded port. It is open on loopback only. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct listener {
    int fd; /* -1 while closed. */
    /* Runs in a child, with the connection as standard input and output. */
    void (*carry)(long port, void *context);
    void *context;
    long port; /* On the node. */
    pid_t *children;
    size_t count;
};

/* `ports` is "[LOCAL:]PORT". */
int listener_open(struct listener *listener, const char *ports, struct error *err);
/* A loop handler, whose context is the listener. */
void listener_accept(void *context);
/* Also ends the connections. */
void listener_close(struct listener *listener);
