/* The host's side of one command. It lives as long as the link; a submission outlives it. */
#pragma once

#include "client/remote/wire.h"
#include "store/delivery.h"

/* Runs the request's command line, in a child, and gives its exit status. */
typedef int command_runner(const struct request *request, const struct delivery *delivery);

/* The roles in which stint starts itself on a host. -1 if `argv` names none. */
int serve_role(const char *const *argv, command_runner *run);
