/*
 * Who may see the page. The token and the port are kept, so that bookmarks outlive the server.
 * Another user could then take the port and learn the token, so the kernel must also vouch for the
 * caller.
 */
#pragma once

#include "store/store.h"

struct access {
    char *token;
    long port;
    int listener;
    bool checks_peers; /* If the kernel cannot tell who calls, the token is for this once. */
};

#define AUTO_ACCESS CLEANUP(access_close) struct access

/* Listens on loopback. For a `port` of -1: on the last one if that is free, else on any. */
int access_open(struct access *access, const struct store *store, long port, struct error *err);
void access_close(struct access *access);

/* What follows "/TOKEN/" in the path, or NULL. */
const char *access_path(const struct access *access, const char *path);
/* Of a Host header. Any port will do, since a tunnel may have another. */
bool host_is_loopback(const char *host);
/* Is the other end of this connection a process of this user's, or of root's? */
bool peer_is_trusted(int fd);
