#include "os/survivors.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/process.h"

/*
 * The mark is a huge soft limit on file locks: the run's number here, plus the attempt's. Linux
 * keeps that limit, but has no use for it.
 */
static rlim_t mark_of(const char *records)
{
    struct hash hash = hash_text(records);

    hash.hex[15] = '\0';
    return strtoull(hash.hex, NULL, 16) | 1ULL << 60;
}

void survivors_mark(const char *records, long attempt)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = records ? mark_of(records) + (rlim_t)attempt : limit.rlim_max;
    setrlimit(RLIMIT_LOCKS, &limit);
}

static long kill_marked(const char *records, long last)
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
            limit.rlim_cur - mark <= (rlim_t)last && process_read((pid_t)pid, &info) &&
            info.state != 'Z')
            killed += kill((pid_t)pid, SIGKILL) == 0;
    }
    return killed;
}

long survivors_end(const char *records, long last, double patience)
{
    double until = clock_steady() + patience;
    long found = kill_marked(records, last);

    for (double pause = 0.001; found && clock_steady() < until && kill_marked(records, last);
         pause = MIN(2 * pause, 1))
        clock_sleep(pause);
    return found;
}
