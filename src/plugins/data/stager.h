/*
 * A child process that stages one dataset. It may block on a file server or on another job for as
 * long as it likes, and is simply killed when it is no longer needed.
 */
#pragma once

#include "plugins/data/fill.h"
#include "protocol/node_call.h"

/* Where the cache is. Without a root, `why_not` says why the source is used. */
struct stager_place {
    const char *scratch;
    const char *root;
    const char *why_not;
};

struct stager {
    struct node_call *call;
    struct dataset set;
    pid_t pid; /* 0 once it has ended. */
    struct channel channel;
    struct fill_counts *counts; /* Shared with the child. */
    double began;
    double ended;
    char *view;
    int view_lock;
    char *path;    /* What the program is to read, once it may start. */
    char *source;  /* What links in `path` lead into. NULL if `path` is the source itself. */
    char *problem; /* Why the program cannot start. */
};

/* Set `call` and `set` first. A failure is left in `problem`. */
void stager_start(struct stager *stager, const struct stager_place *place);
/* Call it when the channel is readable. */
void stager_read(struct stager *stager);
void stager_note(const struct stager *stager, const char *text);
void stager_stop(struct stager *stager);
/* Also lets go of the view. */
void stager_free(struct stager *stager);
