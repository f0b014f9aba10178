/* The host's end of a forwarded port. It goes through srun, so nodes need no sshd. */
#pragma once

#include "store/delivery.h"

#define PORT_ROLE "internal-port"

/*
 * Records where the session is. On Slurm that is left to words that are added to its `launcher`,
 * which know the job that salloc has made if `job` is NULL.
 */
int forward_add_door(const struct store *store, const struct delivery *delivery, const char *job,
                     const char *node, struct strvec *launcher, struct error *err);
/* Joins standard input and output to `port` on the node of the session with that token. */
int forward_enter(const struct store *store, const char *token, long port, struct error *err);
/* The same on this machine. */
int forward_connect(long port, struct error *err);
