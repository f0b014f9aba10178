#include "client/remote/listener.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/spawn.h"
#include "os/system.h"

static bool is_port(long number)
{
    return number > 0 && number <= UINT16_MAX;
}

int listener_open(struct listener *listener, const char *ports, struct error *err)
{
    const char *rest = ports;
    long local = 0;

    number_scan(&rest, &local);
    listener->port = local;
    if ((*rest && (*rest != ':' || !number_parse(rest + 1, &listener->port))) || !is_port(local) ||
        !is_port(listener->port))
        return error_usage(err, "--forward takes a port, or LOCAL:PORT, not '%s'", ports);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)local),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listener->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener->fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener->fd, SOMAXCONN) < 0) {
        error_errno(err, "cannot open port %ld here", local);
        fd_close(&listener->fd);
        return error_usage(err, "%s; choose another with --forward LOCAL:%ld", err->message,
                           listener->port);
    }
    note("http://localhost:%ld leads to port %ld on the node", local, listener->port);
    return 0;
}

void listener_accept(void *context)
{
    struct listener *listener = context;
    AUTO_CLOSE connection = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    pid_t pid = connection < 0 ? -1 : fork_with_streams(connection, connection, NULL);

    if (pid == 0) {
        process_end_with_parent();
        listener->carry(listener->port, listener->context);
        _exit(0);
    }
    for (size_t i = listener->count; i-- > 0;)
        if (waitpid(listener->children[i], NULL, WNOHANG))
            listener->children[i] = listener->children[--listener->count];
    if (pid > 0)
        *APPEND(listener->children, listener->count) = pid;
}

void listener_close(struct listener *listener)
{
    fd_close(&listener->fd);
    for (size_t i = 0; i < listener->count; i++) {
        kill(listener->children[i], SIGKILL);
        wait_for_child(listener->children[i]);
    }
    free(listener->children);
}
