#include "os/survivors.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"

/* The mark is a huge soft limit on file locks. Linux keeps that limit, but has no use for it. */
static rlim_t mark_of(const char *records)
{
    struct hash hash = hash_text(records);

    hash.hex[15] = '\0';
    return strtoull(hash.hex, NULL, 16) | 1ULL << 60;
}

void survivors_mark(const char *records)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = records ? mark_of(records) : limit.rlim_max;
    setrlimit(RLIMIT_LOCKS, &limit);
}

/* Of a program that a release without marks started. A shell of `stint attach` has a terminal. */
static bool has_variable_of(const char *records, const struct process_info *process)
{
    AUTO_FREE char *path = xformat("/proc/%d/environ", process->pid);
    AUTO_FREE char *variable = xformat("STINT_STOP_FILE=%s/attempt-", records);
    AUTO_STRBUF variables = {0};

    return !process->has_terminal && process->pid != getpid() &&
           file_read(path, &variables, NULL) == 0 &&
           memmem(strbuf_text(&variables), variables.length, variable, strlen(variable));
}

static long kill_marked(const char *records)
{
    AUTO_STRVEC names = {0};
    rlim_t mark = mark_of(records);
    long killed = 0;

    folder_list("/proc", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        struct process_info info;
        struct rlimit limit;
        long pid;
        if (number_parse(names.items[i], &pid) &&
            prlimit((pid_t)pid, RLIMIT_LOCKS, NULL, &limit) == 0 &&
            process_read((pid_t)pid, &info) && info.state != 'Z' &&
            (limit.rlim_cur == mark ||
             (limit.rlim_cur == limit.rlim_max && has_variable_of(records, &info))))
            killed += kill((pid_t)pid, SIGKILL) == 0;
    }
    return killed;
}

long survivors_end(const char *records, double patience)
{
    double until = clock_steady() + patience;
    long found = kill_marked(records);

    for (double pause = 0.001; found && clock_steady() < until && kill_marked(records);
         pause = MIN(2 * pause, 1))
        clock_sleep(pause);
    return found;
}
