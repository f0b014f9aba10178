#include "os/portable/libc.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/select.h>

#include "base/memory.h"

static int with_flags(int fd, bool closes_on_exec, bool never_blocks)
{
    if (fd >= 0) {
        fcntl(fd, F_SETFD, closes_on_exec ? FD_CLOEXEC : 0);
        /* On macOS an accepted socket has the mode of its listener. */
        fcntl(fd, F_SETFL, never_blocks ? O_NONBLOCK : 0);
    }
    return fd;
}

int accept4(int fd, struct sockaddr *address, socklen_t *length, int flags)
{
    return with_flags(accept(fd, address, length), flags & SOCK_CLOEXEC, flags & SOCK_NONBLOCK);
}

int portable_socket(int family, int type, int protocol)
{
    return with_flags((socket)(family, type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK), protocol),
                      type & SOCK_CLOEXEC, type & SOCK_NONBLOCK);
}

int pipe2(int ends[2], int flags)
{
    if (pipe(ends) < 0)
        return -1;
    for (int i = 0; i < 2; i++)
        with_flags(ends[i], flags & O_CLOEXEC, flags & O_NONBLOCK);
    return 0;
}

void closefrom(int lowest)
{
    DIR *open_ones = opendir("/dev/fd");
    long highest = -1;

    for (const struct dirent *entry; open_ones && (entry = readdir(open_ones));)
        highest = MAX(highest, strtol(entry->d_name, NULL, 10));
    if (open_ones)
        closedir(open_ones);
    for (int fd = lowest; fd <= highest; fd++)
        close(fd);
}

/* By select, since the poll of macOS refuses terminals and /dev/null. */
int ppoll(struct pollfd *entries, nfds_t count, const struct timespec *wait, const sigset_t *mask)
{
    fd_set reading;
    fd_set writing;
    int highest = -1;

    FD_ZERO(&reading);
    FD_ZERO(&writing);
    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        entry->revents = 0;
        if (entry->fd >= FD_SETSIZE)
            return errno = EINVAL, -1;
        if (entry->fd >= 0)
            FD_SET(entry->fd, entry->events & POLLOUT ? &writing : &reading);
        highest = MAX(highest, entry->fd);
    }
    int ready = pselect(highest + 1, &reading, &writing, NULL, wait, mask);
    for (struct pollfd *entry = entries; ready > 0 && entry < entries + count; entry++)
        if (entry->fd >= 0 && FD_ISSET(entry->fd, entry->events & POLLOUT ? &writing : &reading))
            entry->revents = entry->events;
    return ready;
}

static _Thread_local struct order {
    int (*compare)(const void *, const void *, void *);
    void *context;
} order;

static int in_order(const void *left, const void *right)
{
    return order.compare(left, right, order.context);
}

void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context)
{
    struct order outer = order;

    order = (struct order){compare, context};
    qsort(items, count, size, in_order);
    order = outer;
}

const char *sigabbrev_np(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAMED(HUP),  NAMED(INT),  NAMED(QUIT),   NAMED(ILL),  NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),  NAMED(KILL),   NAMED(USR1), NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM), NAMED(TERM),   NAMED(CHLD), NAMED(CONT), NAMED(STOP),
        NAMED(TSTP), NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU), NAMED(XFSZ),
        NAMED(PROF), NAMED(SYS),  NAMED(VTALRM), NAMED(IO),   NAMED(WINCH)};

    return number > 0 && number < NSIG ? names[number] : NULL;
}

void *memrchr(const void *bytes, int wanted, size_t length)
{
    while (length--)
        if (((const char *)bytes)[length] == (char)wanted)
            return (char *)bytes + length;
    return NULL;
}

void *mempcpy(void *to, const void *from, size_t length)
{
    return (char *)memcpy(to, from, length) + length;
}

char *strchrnul(const char *text, int wanted)
{
    return (char *)(strchr(text, wanted) ?: text + strlen(text));
}

/* Where two numbers differ, the one with more digits is the greater, unless either starts with 0.
 */
int strverscmp(const char *left, const char *right)
{
    size_t same = 0;

    while (left[same] && left[same] == right[same])
        same++;
    size_t start = same;
    while (start && isdigit((unsigned char)left[start - 1]))
        start--;
    size_t digits[] = {strspn(left + start, "0123456789"), strspn(right + start, "0123456789")};
    if (digits[0] && digits[1] && digits[0] != digits[1] && left[start] != '0' &&
        right[start] != '0')
        return digits[0] > digits[1] ? 1 : -1;
    return (unsigned char)left[same] - (unsigned char)right[same];
}

#ifdef __APPLE__
struct cookie {
    void *context;
    cookie_io_functions_t functions;
};

static int write_to_cookie(void *memory, const char *data, int length)
{
    const struct cookie *cookie = memory;

    return (int)cookie->functions.write(cookie->context, data, (size_t)length);
}

static int close_cookie(void *memory)
{
    free(memory);
    return 0;
}

FILE *fopencookie(void *context, const char *mode, cookie_io_functions_t functions)
{
    struct cookie *cookie = xcalloc(1, sizeof *cookie);

    (void)mode;
    *cookie = (struct cookie){context, functions};
    return funopen(cookie, NULL, write_to_cookie, NULL, close_cookie);
}
#endif
