#include "os/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/system.h"

const char *host_name(void)
{
    static struct utsname system;

    if (!*system.nodename && uname(&system) == 0)
        system.nodename[strcspn(system.nodename, ".")] = '\0';
    return system.nodename;
}

bool process_read(pid_t pid, struct process_info *info)
{
    enum {
        PARENT_FIELD = 4,
        TERMINAL_FIELD = 7,
        FIRST_TIME_FIELD = 14,
        REAPED_TIME_FIELD = 16,
        LAST_TIME_FIELD = 17,
        START_FIELD = 22
    };
    /* qemu-user makes up a process's own file, with a start time that nobody else would see. */
    AUTO_FREE char *path = pid == getpid() ? xformat("/proc/%d/task/%d/stat", pid, pid)
                                           : xformat("/proc/%d/stat", pid);
    AUTO_FREE char *text = file_read_text(path);
    const char *name = text ? strchr(text, '(') : NULL;
    char *cursor = text ? strrchr(text, ')') : NULL;

    if (!name || !cursor || strlen(cursor) < 4)
        return false;
    *info = (struct process_info){.pid = pid, .state = cursor[2]};
    memcpy(info->name, name + 1, MIN((size_t)(cursor - name - 1), sizeof info->name - 1));
    cursor += 3;
    info->parent = (pid_t)strtol(cursor, &cursor, 10);
    for (int field = PARENT_FIELD + 1; field <= START_FIELD; field++) {
        info->started = strtol(cursor, &cursor, 10);
        info->has_terminal = field == TERMINAL_FIELD ? info->started : info->has_terminal;
        info->ticks += field >= FIRST_TIME_FIELD && field <= LAST_TIME_FIELD ? info->started : 0;
        info->reaped_ticks +=
            field >= REAPED_TIME_FIELD && field <= LAST_TIME_FIELD ? info->started : 0;
    }
    return true;
}

static const json_t *this_machine(void)
{
    static json_t *machine;

    if (!machine) {
        AUTO_FREE char *boot = file_read_text("/proc/sys/kernel/random/boot_id");
        AUTO_FREE char *namespace = file_read_link("/proc/self/ns/pid");
        machine = json_object();
        json_set_text(machine, "host", host_name());
        json_set_text(machine, "boot", boot);
        json_set_text(machine, "namespace", namespace);
    }
    return machine;
}

char *process_text(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);

    return file_read_text(path);
}

static unsigned long long status_number(pid_t pid, const char *label, int base)
{
    AUTO_FREE char *status = process_text(pid, "status");
    const char *line = status ? strstr(status, label) : NULL;

    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

unsigned long long process_caught_signals(pid_t pid)
{
    return status_number(pid, "\nSigCgt:", 16);
}

pid_t process_tracer(pid_t pid)
{
    return (pid_t)status_number(pid, "\nTracerPid:", 10);
}

json_t *process_identity(pid_t pid)
{
    json_t *identity = json_copy((json_t *)this_machine());
    struct process_info info = {0};

    process_read(pid, &info);
    json_set_long(identity, "pid", pid);
    json_set_long(identity, "started", info.started);
    return identity;
}

static bool shares(const json_t *identity, const char *key)
{
    return text_equal(json_get_text(identity, key), json_get_text(this_machine(), key));
}

enum liveness process_liveness(const json_t *identity)
{
    struct process_info info;

    if (!shares(identity, "boot"))
        return shares(identity, "host") ? PROCESS_REBOOTED : PROCESS_ELSEWHERE;
    if (!shares(identity, "namespace"))
        return PROCESS_ELSEWHERE;
    bool alive = process_read((pid_t)json_get_long(identity, "pid"), &info) &&
                 info.started == json_get_long(identity, "started") && info.state != 'Z';
    return alive ? PROCESS_ALIVE : PROCESS_GONE;
}

void process_signal(const json_t *identity, int signal_number)
{
    if (process_liveness(identity) == PROCESS_ALIVE)
        kill((pid_t)json_get_long(identity, "pid"), signal_number);
}

#ifdef __WALL
#define ANY_KIND __WALL
#else
#define ANY_KIND 0
#endif

/* The kernel keeps this too, but only for the whole of a process's life. */
static long peak_of_reaped;

pid_t process_reap(int *status)
{
    struct rusage used;
    pid_t pid = wait4(-1, status, WNOHANG | ANY_KIND, &used);

    if (pid > 0)
        peak_of_reaped = MAX(peak_of_reaped, used.ru_maxrss << 10);
    return pid;
}

long process_take_peak(void)
{
    long peak = peak_of_reaped;

    peak_of_reaped = 0;
    return peak;
}

const char *own_program_hash(void)
{
    static struct hash hash;
    AUTO_CLOSE fd = *hash.hex ? -1 : file_open(own_program_file(), O_RDONLY, 0);
    size_t size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
    /* Reading it into fresh memory would take as long as the submission itself. */
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

    if (bytes != MAP_FAILED) {
        hash = hash_bytes(bytes, size);
        munmap(bytes, size);
    }
    return *hash.hex ? hash.hex : NULL;
}
