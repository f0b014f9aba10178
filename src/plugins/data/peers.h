/* Fetching files from the caches of other nodes: ssh starts stint there, and it serves them. */
#pragma once

#include "plugins/data/listing.h"
#include "store/assignment.h"

/* The dataset's `peers`, with `auto` looked up in the history, and without this host. */
void peers_choose(const struct assignment *run, const struct dataset *set, struct strvec *hosts);
/* The command that runs stint with `words` on another host. */
void peer_command(const char *host, const char *const *words, struct strvec *argv);

/* One connection. Zeroed means closed. */
struct peer {
    pid_t ssh;
    int socket;
};

/* Fails if the host cannot be reached or has nothing of `source`. */
int peer_connect(struct peer *peer, const char *host, const char *scratch, const char *source,
                 struct error *err);
/* True if that version's bytes now follow on the socket. A broken connection is closed. */
bool peer_request(struct peer *peer, const struct data_file *file);
void peer_close(struct peer *peer);

/* The other end, on standard input and output. */
int peer_serve(const char *scratch, const char *source);
