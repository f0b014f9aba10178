/* The host's end of a forwarded port. It goes through the scheduler, so nodes need no sshd. */
#pragma once

#include "core/platform.h"
#include "store/delivery.h"

#define PORT_ROLE "internal-port"

/* Records where the session is. On a cluster that is left to words for `argv`, which run in its
 * job. */
int forward_add_door(const struct store *store, const struct delivery *delivery,
                     const struct platform *platform, const struct visit *visit,
                     struct strvec *argv, struct error *err);
/* Joins standard input and output to `port` on the node of the session with that token. */
int forward_enter(const struct store *store, const char *token, long port, struct error *err);
/* The same on this machine. */
int forward_connect(long port, struct error *err);
