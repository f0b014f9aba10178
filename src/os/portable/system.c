#include "os/system.h"

#include <pthread.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "base/memory.h"
#include "os/file.h"
#include "os/portable/libc.h"

/* A forked child inherits the handlers, and must not write to its parent's pipe. */
static struct {
    pid_t owner;
    int fd;
} listeners[NSIG];

static struct {
    int numbers[NSIG];
    struct sigaction actions[NSIG];
    __typeof__(listeners) listeners;
    int fd;
} before;

static void pass_on(int number)
{
    int saved = errno;

    if (listeners[number].owner == getpid())
        (void)!write(listeners[number].fd, &(unsigned char){(unsigned char)number}, 1);
    errno = saved;
}

int signals_open(const int *numbers)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    memset(&before, 0, sizeof before);
    memcpy(before.listeners, listeners, sizeof listeners);
    before.fd = ends[1];
    for (size_t i = 0; numbers[i]; i++) {
        struct sigaction action = {.sa_handler = pass_on, .sa_flags = SA_RESTART};
        before.numbers[i] = numbers[i];
        listeners[numbers[i]].fd = ends[1];
        listeners[numbers[i]].owner = getpid();
        sigaction(numbers[i], &action, &before.actions[i]);
    }
    return ends[0];
}

int signals_next(int fd)
{
    unsigned char number;

    return read(fd, &number, 1) == 1 ? number : 0;
}

void signals_close(int *fd)
{
    if (*fd < 0)
        return;
    for (size_t i = 0; before.numbers[i]; i++)
        sigaction(before.numbers[i], &before.actions[i], NULL);
    memcpy(listeners, before.listeners, sizeof listeners);
    close(before.fd);
    fd_close(fd);
}

const char *own_program(void)
{
    static char *path;
    char name[PATH_MAX] = "/proc/self/exe";

#ifdef __APPLE__
    _NSGetExecutablePath(name, &(uint32_t){sizeof name});
#endif
    path = path ?: realpath(name, NULL);
    return path ?: "stint";
}

const char *own_program_file(void)
{
    return own_program();
}

long cpu_count(void)
{
    return sysconf(_SC_NPROCESSORS_ONLN);
}

static pid_t parent;

static void *watch_parent(void *unused)
{
    while (getppid() == parent)
        usleep(200000);
    kill(getpid(), SIGKILL);
    return unused;
}

/* It does not outlast an exec. The programs that a client starts end when their pipes close. */
bool process_end_with_parent(void)
{
    pthread_t thread;

    parent = getppid();
    return pthread_create(&thread, NULL, watch_parent, NULL) == 0;
}

/* Names only tell a job's clean-up whom to spare. */
void process_set_name(const char *name)
{
    (void)name;
}

const void *random_seed(void)
{
    static _Thread_local char bytes[16];

    if (getentropy(bytes, sizeof bytes) < 0)
        abort();
    return bytes;
}

int fd_clone(int from, int to)
{
    (void)from;
    (void)to;
    errno = ENOTSUP;
    return -1;
}

long fd_send(int from, int to, size_t most)
{
    AUTO_STRBUF chunk = {0};
    long got = fd_read_some(from, &chunk, MIN(most, 1 << 20));

    return got > 0 && fd_write_all(to, chunk.data, chunk.length) < 0 ? -1 : got;
}

bool fd_stays_while_open(int fd)
{
    (void)fd;
    return false;
}

/* NFS promises to ask the server at each open. */
void file_refresh(const char *path)
{
    AUTO_CLOSE fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int rename_no_replace(const char *from, const char *to)
{
#ifdef __APPLE__
    return renamex_np(from, to, RENAME_EXCL);
#else
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
#endif
}

long socket_owner(const struct sockaddr_in *near, const struct sockaddr_in *far)
{
    (void)near;
    (void)far;
    return -1;
}
