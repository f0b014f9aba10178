#include "os/socket.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "os/file.h"

union descriptors {
    struct cmsghdr header;
    char space[CMSG_SPACE(MOST_PASSED_FDS * sizeof(int))];
};

/* A backlog of 0 connects. */
static int open_socket(const char *name, int backlog)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    memcpy(address.sun_path, name, MIN(strlen(name), sizeof address.sun_path - 1));
    if (*name == '@')
        address.sun_path[0] = '\0';
    if (backlog ? bind(fd, generic, sizeof address) == 0 && listen(fd, backlog) == 0
                : connect(fd, generic, sizeof address) == 0)
        return fd;
    fd_close(&fd);
    return -1;
}

int socket_listen(const char *address, int backlog)
{
    return open_socket(address, MAX(backlog, 1));
}

int socket_connect(const char *address)
{
    return open_socket(address, 0);
}

bool socket_peer_is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == getuid();
}

void socket_send_fds(int fd, const int *fds, size_t count)
{
    union descriptors control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){'\n'}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0};

    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
    sendmsg(fd, &message, MSG_NOSIGNAL);
}

size_t socket_receive_fds(int fd, int *fds)
{
    union descriptors control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[1]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(MOST_PASSED_FDS * sizeof(int))};

    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) != 1 || !CMSG_FIRSTHDR(&message))
        return 0;
    size_t bytes = control.header.cmsg_len - CMSG_LEN(0);
    memcpy(fds, CMSG_DATA(&control.header), bytes);
    return bytes / sizeof(int);
}
