/* The ways into a node's layers: under a supervisor, or on a terminal. */
#pragma once

#include "protocol/node_call.h"

#define TERMINAL_ROLE "internal-terminal"

/* Talks to the supervisor over `in` and `out`, and returns when nothing of the attempt is left. */
int node_main(struct assignment *run, long node, int in, int out);
/* For a process that holds the signals, and keeps the channel for its next run. */
void node_serve(struct assignment *run, struct channel *channel);
/* node_main in a child. */
pid_t node_start_here(struct assignment *run, long node, int in, int out, struct error *err);

/*
 * Runs `argv` once, after the data, the container and the shell steps of `run`. NULL means the
 * run's own command, and an empty list a prompt. `begin` may be zeroed. Returns the exit status, or
 * 128 plus the signal; it has said why if the program never started.
 */
int terminal_run(struct assignment *run, const struct begin *begin, const char *const *argv);
/* Writes such a call to `path`, from which TERMINAL_ROLE takes it up on a compute node. */
int terminal_write(const struct assignment *run, const struct begin *begin, const char *const *argv,
                   const char *path, struct error *err);

/* The roles in which the layers start stint. -1 if `argv` names none. */
int node_internal_main(const char *const *argv);
