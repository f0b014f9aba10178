/* What an agent runs, and the few things that differ between a command and an existing script. */
#pragma once

#include "node/rank_bindings.h"
#include "node/ranks.h"
#include "node/setup.h"
#include "os/process_tree.h"
#include "plugins/environment/parallel.h"

/* A pipe on which shells say where they have failed. Zeroed, it is not open. */
struct shell_reports {
    int ends[2];
    struct strbuf text;
};

struct program {
    struct node_call *call;
    struct setup setup;
    struct ranks ranks;
    struct shell_reports reports;
    struct bindings bindings;
    struct process_tree passed; /* Already warned, below one that was, or left by `setup`. */
    struct process_tree spared; /* From a TERM. */
    /* For its kind's slow commands. It is not called while one runs. */
    struct background_call background;
};

struct program_kind {
    /* Looks at the command after `setup`, and adds defaults; on a terminal too. May be NULL. */
    struct parallelism (*prepare)(struct setup *setup);
    /* Starts every rank. Returns 0, or an exit code with `err`. */
    int (*start)(struct program *program, const struct start *start, struct error *err);
    /* Sends the warning signal. True if it is worth trying again later, for late handlers. */
    bool (*warn)(struct program *program, int number);
    void (*terminate)(struct program *program);
};

extern const struct program_kind command_program;

/* The words to execute for the command that `settings` hold. */
void program_words(const struct node_call *call, const json_t *settings, const struct strvec *env,
                   struct shell_reports *reports, struct strvec *argv);
/* Where the process has failed, if it was a shell that says so, or NULL. The caller frees it. */
char *shell_reports_explain(struct shell_reports *reports, pid_t pid, int exit_code);
void shell_reports_close(struct shell_reports *reports);
/* Starts the command that `settings` hold, as the first `count` ranks. Returns as `start` does. */
int program_start_command(struct program *program, const struct start *start,
                          const json_t *settings, long count, struct error *err);
/*
 * Signals the topmost processes that have a handler and have not had it. Wrappers above them and
 * workers below them get nothing, and neither does a process that it would kill. A process named
 * `relay` counts as having one, since it passes signals on to others that we cannot see.
 */
void program_warn_handlers(struct program *program, int number, const char *relay);
bool program_has_handler(int number);
/*
 * Signals every process but those that a saver needs (node/handlers.h). The traced ones are those
 * from which the guard has kept the scheduler's TERM (jobs/task_signals.h).
 */
void program_signal(struct program *program, int number, bool only_traced);
/* Gives their TERM to those that were spared for a saver which has gone. */
void program_end_spared(const struct program *program);
/* Tells the supervisor and the log, unless `count` is 0. */
void program_report_warned(struct program *program, int number, size_t count);
/* The `stdin` setting as a file to close, or STDIO_NULL if there is none; -1 on error. */
int program_open_input(const struct assignment *run, struct error *err);
