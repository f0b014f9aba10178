/* A node's shell steps as they run, and the state that they leave for the program. */
#pragma once

#include "os/loop.h"
#include "os/spawn.h"
#include "plugins/environment/prelude.h"
#include "protocol/node_call.h"

struct setup {
    const struct node_call *call;
    struct shell_state shell;
    pid_t pid;         /* 0 unless the steps are under way. */
    bool has_finished; /* All of them have succeeded. */
    int report_fd;
    struct strbuf report;
};

/*
 * `how` gives the streams. Where the run has no steps `pid` stays 0, and setup_finish may follow at
 * once. These three return 0, or an exit code with `err`.
 */
int setup_start(struct setup *setup, const struct node_call *call, struct loop *loop,
                struct spawn how, struct error *err);
/* `status` is the wait status of `pid`. */
int setup_finish(struct setup *setup, int status, struct error *err);
/* Starts a process in the state that the steps left. */
int setup_spawn(const struct setup *setup, struct spawn how, pid_t *pid, struct error *err);
void setup_free(struct setup *setup);
