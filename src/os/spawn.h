/* The one way to start a program, and the one way to run one for its output. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strbuf.h"
#include "base/strvec.h"

/* Any other value is a descriptor of ours. main() keeps 0 to 2 open, so none is mistaken. */
enum {
    STDIO_NULL = 0,
    STDIO_INHERIT = -1
};

struct spawn {
    const char *const *argv;
    const struct strvec *env; /* NULL inherits. Its PATH finds the program. */
    const char *cwd;
    int in;
    int out;
    int err;
    int extra;        /* Becomes descriptor 3, unless 0. */
    bool new_session; /* Out of reach of the terminal. */
    bool dies_with_us;
    /* Each that is given makes that descriptor of the child's a pipe, and gets our end to close. */
    int *pipes[4];
    /*
     * With `new_session`, gets a descriptor whose closing, as at our death, kills the child's
     * group.
     */
    int *lifeline;
    void (*prepare)(const void *context); /* Last step in the child: system calls only. */
    const void *context;
};

/* The child starts with default signals. A failed exec is reported here, with errno set. */
pid_t spawn(const struct spawn *how, struct error *err);
/* fork(), with these as the child's standard input and output and no other file above them. */
pid_t fork_with_streams(int in, int out, struct error *err);
/* Waits for one child and gives its wait status. */
int wait_for_child(pid_t pid);
/* False if it is still there after `seconds`. `status` may be NULL. */
bool child_ends_within(pid_t pid, double seconds, int *status);

struct command {
    const char *const *argv;
    const struct strvec *env;
    const char *cwd;
    const char *input;
    double timeout;         /* Seconds. */
    const char *give_up_on; /* Text on standard error that ends the wait at once. */
};

struct command_result {
    struct strbuf out;
    struct strbuf err;
    int exit_code;
    bool cut_short; /* We killed it, so what it did is unknown. */
};

#define AUTO_RESULT CLEANUP(command_result_free) struct command_result

/* 0 only if it exited 0. Otherwise `err` quotes what it said; exit_code is 127 if it never ran. */
int command_run(const struct command *command, struct command_result *result, struct error *err);
void command_result_free(struct command_result *result);
