/*
 * A connection is stint on one machine, at the other end of ssh. It answers lines of JSON, one for
 * each, as serve.h lists them. Many connections work side by side: ask them all, then hear them
 * all.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define SERVE_ROLE "internal-machine"
/* Starts an answer. A shell may print anything before it. */
#define ANSWER_MARK "\036stint "

struct connection {
    char *machine;
    int fds[3];
    struct strbuf heard;
    bool is_greeted;
    char *trouble;    /* Why it is over, or NULL. */
    bool lacks_stint; /* The machine answers, but does not have the program at that path. */
    json_t *report;   /* For the caller to keep. */
};

/* Adds ssh and its options, up to the destination. */
void ssh_words(const char *machine, bool has_terminal, struct strvec *argv);
/* It does not wait. `program` is in the shared folder. */
struct connection connection_open(const char *machine, const char *program);
/* Takes `request` over. */
void connection_ask(struct connection *self, json_t *request);
/* NULL, with `trouble` set, if none has come by `deadline`, on the steady clock. */
json_t *connection_hear(struct connection *self, double deadline);
/* Safe in a forked child. */
void connection_close(struct connection *self);
/* Runs `command` there with this process's streams, and gives its status. */
int connection_run(const char *machine, const char *const *command);
