/*
 * The processes that answer: `stint ui --answer HOST`, one question at a time. A machine has one
 * for curves, one for logs and files and one for the rest, so that a long read delays only its
 * like.
 */
#pragma once

#include "base/json.h"
#include "client/ui/child.h"

enum {
    EXIT_LOGIN_REFUSED = 77
};

struct lane {
    char *host;
    const char *kind;
    struct child child;
    size_t searched; /* Of its output, for the end of a line. */
    void *asker;     /* Whose question it has, or NULL. */
    bool should_hurry;
    char *trouble;   /* Why it ended, until it answers again. */
    double retry_at; /* On the steady clock. */
    double pause;
    struct lanes *lanes;
    struct lane *next;
};

struct lanes {
    struct event_base *events;
    /* `line` is NULL if the lane has ended. `asker` may then be NULL too. */
    void (*on_answer)(void *context, void *asker, const char *line);
    void *context;
    struct lane *first;
};

struct lane *lanes_find(struct lanes *lanes, const char *host, const char *what);
/* For a lane that is idle, and whose time to retry has come. */
void lane_ask(struct lane *lane, json_t *question, void *asker);
void lanes_free(struct lanes *lanes);
