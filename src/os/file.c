#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"

enum {
    STALE_TRIES = 6,
    ABSENCE_CACHED = 65,
    FIRST_READ = 4096
};

static read_failure_watcher *watcher;

void file_watch_failures(read_failure_watcher *watch)
{
    watcher = watch;
}

int file_read_failed(const char *path)
{
    int cause = errno;

    if (watcher && cause != ENOENT)
        watcher(path, cause);
    errno = cause;
    return -1;
}

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)data + done, length - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

ssize_t fd_read_some(int fd, struct strbuf *into, size_t most)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, strbuf_reserve(into, most), most));

    if (got > 0)
        strbuf_set_length(into, into->length + (size_t)got);
    return got;
}

int fd_copy(int from, int to)
{
    ssize_t sent;

    if (fd_clone(from, to) == 0)
        return 0;
    while ((sent = fd_send(from, to, 1 << 30)) > 0)
        continue;
    return (int)sent;
}

bool fd_await(int fd, double seconds)
{
    struct timespec wait = clock_span(seconds);

    return ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &wait, NULL) > 0;
}

void fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
}

static bool retry_stale(int *tries)
{
    if (errno != ESTALE || ++*tries == STALE_TRIES)
        return false;
    clock_sleep(0.002 * (1 << *tries));
    return true;
}

/*
 * An NFS client takes a name that it once missed to be absent for up to a minute, but asks again
 * once it has opened the folder and found it changed. True if a second look is worthwhile.
 */
static bool doubt_absence(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (errno != ENOENT || slash == path || text_equal(path, "."))
        return false;
    AUTO_FREE char *parent = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    AUTO_CLOSE fd = file_open(parent, O_RDONLY | O_DIRECTORY, 0);
    errno = ENOENT;
    return fd >= 0;
}

static int open_once(const char *path, int flags, mode_t mode)
{
    int fd;
    int tries = 0;

    do
        fd = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC, mode));
    while (fd < 0 && retry_stale(&tries));
    return fd;
}

int file_open(const char *path, int flags, mode_t mode)
{
    int fd = open_once(path, flags, mode);

    fd = fd < 0 && doubt_absence(path) ? open_once(path, flags, mode) : fd;
    return fd < 0 && (flags & O_ACCMODE) == O_RDONLY ? file_read_failed(path) : fd;
}

static int read_once(const char *path, off_t offset, size_t most, struct strbuf *into)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY, 0);

    if (fd < 0 || (offset && lseek(fd, offset, SEEK_SET) < 0))
        return -1;
    for (size_t done = 0; done < most;) {
        ssize_t got = fd_read_some(fd, into, MIN(most - done, MAX(done, FIRST_READ)));
        if (got <= 0)
            return (int)got;
        done += (size_t)got;
    }
    return 0;
}

int file_read_part(const char *path, off_t offset, size_t most, struct strbuf *into,
                   struct error *err)
{
    size_t before = into->length;
    int tries = 0;

    do {
        strbuf_set_length(into, before);
        if (read_once(path, offset, most, into) == 0)
            return 0;
    } while (retry_stale(&tries));
    file_read_failed(path);
    return error_errno(err, "cannot read %s", path);
}

int file_read(const char *path, struct strbuf *into, struct error *err)
{
    return file_read_part(path, 0, SIZE_MAX, into, err);
}

char *file_read_text(const char *path)
{
    AUTO_STRBUF text = {0};

    return file_read(path, &text, NULL) < 0 ? NULL : text_trim(strbuf_take(&text));
}

char *file_read_tail(const char *path, size_t most)
{
    struct strbuf tail = {0};
    off_t skipped = file_size(path) - (off_t)most;

    file_read_part(path, MAX(skipped, 0), most, &tail, NULL);
    const char *newline = skipped > 0 ? strchr(strbuf_text(&tail), '\n') : NULL;
    if (newline && newline[1])
        strbuf_drop_front(&tail, (size_t)(newline + 1 - tail.data));
    return strbuf_take(&tail);
}

int file_write(const char *path, const void *data, size_t length, mode_t mode, struct error *err)
{
    int fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);

    if (fd >= 0 && fd_write_all(fd, data, length) < 0)
        fd_close(&fd);
    if (fd < 0 || close(fd) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

char *file_read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);

    return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

typedef int stat_call(const char *path, struct stat *info);

static int look_once(stat_call *call, const char *path, struct stat *info)
{
    for (int tries = 0; call(path, info) < 0;)
        if (!retry_stale(&tries))
            return -1;
    return 0;
}

static int look(stat_call *call, const char *path, struct stat *info)
{
    int result = look_once(call, path, info);

    result = result < 0 && doubt_absence(path) ? look_once(call, path, info) : result;
    return result < 0 && errno != ENOTDIR ? file_read_failed(path) : result;
}

int file_status(const char *path, struct stat *info)
{
    file_refresh(path);
    return look(stat, path, info);
}

bool file_exists(const char *path)
{
    struct stat info;

    return look(lstat, path, &info) == 0;
}

bool file_is_absent(const char *path)
{
    return !file_exists(path) && errno == ENOENT;
}

bool file_await(const char *path)
{
    double until = clock_steady() + ABSENCE_CACHED;

    while (!file_exists(path)) {
        if (errno != ENOENT || clock_steady() > until)
            return false;
        clock_sleep(0.05);
    }
    return true;
}

bool file_is_folder(const char *path)
{
    struct stat info;

    return look(stat, path, &info) == 0 && S_ISDIR(info.st_mode);
}

off_t file_size(const char *path)
{
    struct stat info;

    return file_status(path, &info) == 0 ? info.st_size : 0;
}
