/* One program in the foreground, on this process's standard streams, with a run's node prepared. */
#pragma once

#include "protocol/node_call.h"

/*
 * Runs `argv` once, after the data, the container and the shell steps of `run`. NULL means the
 * run's own command, and an empty list a prompt. Returns the exit status, or 128 plus the signal;
 * it has said why if the program never started.
 *
 * `begin` is as the supervisor's message, of which every key is optional, and may be NULL. It may
 * also give the "node", and say that the program runs "beside" a live attempt.
 */
int terminal_run(struct assignment *run, json_t *begin, const char *const *argv);

#define TERMINAL_ROLE "internal-terminal"

/* Writes such a call to `path`, from which that role takes it up on a compute node. */
int terminal_write(const struct assignment *run, json_t *begin, const char *const *argv,
                   const char *path, struct error *err);
int terminal_main(const char *path);
/* Runs a command in the foreground as it is, and passes signals on. Its exit status, or -1. */
int terminal_spawn(const char *const *argv, const struct strvec *env, struct error *err);

/* The innermost layer of that. */
int terminal_layer(struct node_call *call);
