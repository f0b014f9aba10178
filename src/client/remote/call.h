/* Running a stint command on a host as if it ran here. Everything over SSH goes through this. */
#pragma once

#include "client/remote/ssh.h"
#include "client/remote/wire.h"

/* What to do when the link drops. Only a command that may safely be repeated persists. */
enum persistence {
    PERSIST_NOT,
    PERSIST_BRIEFLY,
    PERSIST_FOR_EVER
};

struct remote_call {
    const struct store *store;
    struct link link; /* It may be opened early, so that it connects while the code is frozen. */
    struct request request;
    enum persistence persistence;
    const char *submits_from; /* The project, for a command that may make a submission. */
    /* Takes standard output instead of printing it. False ends the call. */
    bool (*take)(const struct strbuf *bytes, void *context);
    void *context;
    bool ends_with_reader; /* When its output is closed. Any other goes on to its exit status. */
    bool streams_array; /* Its output is one JSON array of flat objects, which come one by one. */
    bool redraws; /* It prints all anew each time, on a screen of its own if it has a terminal. */
    bool takes_interrupts; /* Ctrl-C goes to the command, and does not just end the call. */
    double
        patience; /* Seconds after which a host that has not answered is given up; 0 for never. */
    const char *forward; /* "[LOCAL:]PORT" */
    bool was_silent;
    bool was_cut_off; /* Why it failed: the host could not be reached, or the link dropped. */
};

#define AUTO_REMOTE_CALL CLEANUP(remote_call_free) struct remote_call

/* The caller then adds to the request, whose lists the call owns. */
struct remote_call remote_call_new(const struct store *store, const char *host,
                                   const char *const *argv);
void remote_call_free(struct remote_call *call);
/* The command's exit status, or -1. It may be run again. */
int remote_call_run(struct remote_call *call, struct error *err);
/* The same, with standard output added to `out`. */
int remote_call_capture(struct remote_call *call, struct strbuf *out, struct error *err);
