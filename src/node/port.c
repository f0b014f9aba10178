#include "node/port.h"

#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/file.h"
#include "os/socket.h"

/* Below the kernel's range for outgoing connections, and below torchrun's 29400 and 29500. */
enum {
    FIRST_PORT = 20000,
    PAIR_COUNT = 4500
};

static bool is_free(int port)
{
    AUTO_CLOSE probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};

    return bind(probe, (struct sockaddr *)&address, sizeof address) == 0;
}

int port_reserve(void)
{
    static int holder = -1;

    for (int i = 0; i < PAIR_COUNT; i++) {
        int port = FIRST_PORT + 2 * ((getpid() + i) % PAIR_COUNT);
        /* Such a name is shared by all users of the host, and goes when its holder dies. */
        AUTO_FREE char *name = xformat("@stint-port-%d", port);
        fd_close(&holder);
        holder = socket_listen(name, 1);
        if (holder >= 0 && is_free(port) && is_free(port + 1))
            return port;
    }
    return 0;
}
