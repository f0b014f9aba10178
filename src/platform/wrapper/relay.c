#include "platform/wrapper/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/file.h"
#include "os/spawn.h"
#include "os/system.h"

enum {
    CHUNK = 64 << 10
};

static bool copy_some(int from, int to)
{
    AUTO_STRBUF got = {0};

    return fd_read_some(from, &got, CHUNK) > 0 && fd_write_all(to, got.data, got.length) == 0;
}

void relay_streams(int fds[3])
{
    struct pollfd outputs[] = {{fds[1], .events = POLLIN}, {fds[2], .events = POLLIN}};
    /* A process of its own, so that neither direction waits for the other. */
    pid_t copier = fork();

    if (copier == 0) {
        process_end_with_parent();
        close(STDOUT_FILENO);
        while (copy_some(STDIN_FILENO, fds[0]))
            continue;
        shutdown(fds[0], SHUT_WR);
        _exit(0);
    }
    fd_close(&fds[0]);
    while (outputs[0].fd >= 0 || outputs[1].fd >= 0) {
        if (poll(outputs, COUNT_OF(outputs), -1) < 0)
            continue;
        for (int i = 0; i < 2; i++)
            if (outputs[i].revents && !copy_some(outputs[i].fd, STDOUT_FILENO + i))
                fd_close(&outputs[i].fd);
    }
    fds[1] = fds[2] = -1;
    if (copier > 0 && kill(copier, SIGKILL) == 0)
        wait_for_child(copier);
}
