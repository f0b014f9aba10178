/* Unix sockets between stint's own processes, and passing descriptors through them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    MOST_PASSED_FDS = 5
};

/* An address is a path, or "@NAME" for one that needs no file. These give -1 with errno set. */
int socket_listen(const char *address, int backlog);
int socket_connect(const char *address);
/* Anyone can reach an "@" address, so each end must ask this. */
bool socket_peer_is_own_user(int fd);
/* Both pass one byte too, so the count may be 0. `fds` has room for MOST_PASSED_FDS. */
void socket_send_fds(int fd, const int *fds, size_t count);
size_t socket_receive_fds(int fd, int *fds);
