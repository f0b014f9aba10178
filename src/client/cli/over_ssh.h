/*
 * Where a command line runs. One that names a host, in an id or in its settings, is sent there as
 * it was typed, so a new command needs nothing for that.
 */
#pragma once

#include "client/cli/cli.h"
#include "client/remote/call.h"
#include "store/delivery.h"

/* "campus" for campus:42.3; NULL for any other word, and for NULL. The caller frees it. */
char *host_of_id(const char *word);
/* The host that the command's ids, options or settings name, or NULL in *host for this machine. */
int host_choose(const struct subcommand *command, struct invocation *call, char **host,
                struct error *err);
/* Runs the command wherever it belongs, and returns as its main does. */
int command_route(const struct subcommand *command, struct invocation *call, struct error *err);

/* On the host: before the command line is parsed, and after. */
int arrival_configure(struct invocation *call, const struct request *request, struct error *err);
void arrival_adjust(const struct subcommand *command, struct invocation *call,
                    const struct request *request);
/* By an id or by --host. */
bool names_a_host(const struct arguments *args);
