#include "platform/wrapper/gpu_locks.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"
#include "platform/local/machine.h"

enum {
    GPU_TRIES = 10
};

/* A name in the abstract namespace is seen by all users, and is free again when we end. */
static bool lock_gpu(const char *id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_FREE char *name = xformat("stint-gpu-%.80s", id);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    memcpy(address.sun_path + 1, name, strlen(name) + 1);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    fd_close(&fd);
    return false;
}

/* The job before this one may still be leaving. A GPU on which anyone computes is taken last. */
int gpus_lock(struct strvec *own, size_t count, struct error *err)
{
    AUTO_STRVEC all = {0};
    AUTO_JSON *users = machine_gpu_users();

    if (machine_gpus(&all, err) < 0)
        return -1;
    for (int try = 0; try < GPU_TRIES && own->count < count && count <= all.count; try++) {
        clock_sleep(try > 1);
        for (size_t i = 0; i < all.count && own->count < count; i++)
            if ((try || !json_object_get(users, all.items[i])) && lock_gpu(all.items[i]))
                strvec_add(own, all.items[i]);
    }
    return own->count == count ? 0
                               : error_set(err, "%s has %zu GPU%s, and fewer than %zu are free",
                                           host_name(), all.count, plural((long)all.count), count);
}
