/* The store, on real files, as a network disk that can be away, slow, stale, full or torn. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/text.h"
#include "os/clock.h"
#include "world.h"

enum {
    ABSENCE_CACHED = 60
};

void disk_await(void)
{
    const struct host *host = &world->hosts[self_process->host];

    if (world->now < world->disk_slow_until)
        clock_sleep((double)draw(300) / 1000);
    for (double until; (until = MAX(world->disk_away_until, host->diskless_until)) > world->now;)
        clock_sleep(until - world->now);
}

/* False for a path outside the store. */
static bool reach(const char *path)
{
    if (!self_process || !text_after(path, world->home))
        return false;
    disk_await();
    return true;
}

static uint64_t folder_of(const char *path)
{
    return XXH3_64bits(path, (size_t)(strrchr(path, '/') - path));
}

/* A client looks anew in a folder that it opens, or has changed itself. */
static void forget_absences(uint64_t folder)
{
    for (size_t i = 0; i < MIN(world->absence_count, MOST_ABSENCES); i++)
        if (world->absences[i].host == self_process->host && world->absences[i].folder == folder)
            world->absences[i].until = 0;
}

static bool seems_absent(const char *path)
{
    uint64_t name = XXH3_64bits(path, strlen(path));

    for (size_t i = 0; i < MIN(world->absence_count, MOST_ABSENCES); i++) {
        const struct absence *absence = &world->absences[i];
        if (absence->name == name && absence->host == self_process->host &&
            absence->until > world->now) {
            errno = ENOENT;
            return true;
        }
    }
    return false;
}

static int looked_up(const char *path, int result)
{
    if (result < 0 && errno == ENOENT && world->disk_is_stale)
        world->absences[world->absence_count++ % MOST_ABSENCES] =
            (struct absence){self_process->host, XXH3_64bits(path, strlen(path)), folder_of(path),
                             world->now + ABSENCE_CACHED};
    return result;
}

static void change(const char *path)
{
    if (reach(path))
        forget_absences(folder_of(path));
}

WRAP(int, open, const char *path, int flags, ...)
{
    if (!reach(path))
        return REAL(open)(path, flags, 0644);
    if (flags & (O_CREAT | O_DIRECTORY))
        forget_absences(flags & O_CREAT ? folder_of(path) : XXH3_64bits(path, strlen(path)));
    return seems_absent(path) ? -1
                              : kernel_note_file(looked_up(path, REAL(open)(path, flags, 0644)));
}

WRAP(int, lstat, const char *path, struct stat *info)
{
    if (!reach(path))
        return REAL(lstat)(path, info);
    return seems_absent(path) ? -1 : looked_up(path, REAL(lstat)(path, info));
}

WRAP(int, stat, const char *path, struct stat *info)
{
    return lstat(path, info);
}

WRAP(int, utimensat, int base, const char *path, const struct timespec *times, int flags)
{
    struct timespec now = {.tv_sec = UNIX_EPOCH + (time_t)world->now};

    reach(path);
    return REAL(utimensat)(base, path, times ?: (struct timespec[]){now, now}, flags);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    change(path);
    return REAL(mkdir)(path, mode);
}

WRAP(int, unlink, const char *path)
{
    change(path);
    return REAL(unlink)(path);
}

/* A reply can be lost, and the request then seems to have failed when it is sent again. */
static int answer(int result, int second_time)
{
    if (result < 0 || !world->disk_is_stale || !chance(5))
        return result;
    errno = second_time;
    return -1;
}

WRAP(int, link, const char *from, const char *to)
{
    change(to);
    return answer(REAL(link)(from, to), EEXIST);
}

WRAP(int, rename, const char *from, const char *to)
{
    change(to);
    return answer(REAL(rename)(from, to), ENOENT);
}

WRAP(ssize_t, write, int fd, const void *data, size_t length)
{
    struct stat info;

    kernel_note_use(fd);
    if (!self_process || world->now >= world->disk_full_until || fstat(fd, &info) < 0 ||
        !S_ISREG(info.st_mode))
        return REAL(write)(fd, data, length);
    world->tears_next_write = !world->tears_next_write && length > 1;
    if (world->tears_next_write)
        return REAL(write)(fd, data, 1 + (size_t)draw((long)length - 1));
    errno = ENOSPC;
    return -1;
}

WRAP(int, fdatasync, int fd)
{
    disk_await();
    return 0;
}

WRAP(int, fsync, int fd)
{
    return fdatasync(fd);
}

/* Jobs here are forked, so they need no copy of the program. */
WRAP(char *, round_keep_program, const struct store *store, struct error *err)
{
    return xstrdup("stint");
}
