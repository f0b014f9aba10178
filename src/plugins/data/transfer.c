#include "plugins/data/transfer.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "os/file.h"

enum {
    BUFFER_BYTES = 128 << 10,
    STEP_BYTES = 8 << 20
};

static ssize_t move_through_memory(int from, int to, long most)
{
    char buffer[BUFFER_BYTES];
    ssize_t got = read(from, buffer, (size_t)MIN(most, BUFFER_BYTES));

    return got > 0 && fd_write_all(to, buffer, (size_t)got) < 0 ? -1 : got;
}

int transfer(int from, int to, long size, _Atomic long *progress)
{
    bool in_kernel = size > BUFFER_BYTES;

    for (long done = 0; done < size;) {
        ssize_t moved = in_kernel ? sendfile(to, from, NULL, (size_t)MIN(size - done, STEP_BYTES))
                                  : move_through_memory(from, to, size - done);
        if (moved < 0 && in_kernel && (errno == EINVAL || errno == ENOSYS)) {
            in_kernel = false;
            continue;
        }
        if (progress)
            *progress += moved > 0 ? moved : -done;
        if (moved <= 0) {
            errno = moved < 0 ? errno : ENODATA;
            return -1;
        }
        done += moved;
    }
    return 0;
}
