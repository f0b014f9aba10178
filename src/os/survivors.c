#include "os/survivors.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/process.h"

/* The mark is a huge soft limit on file locks. Linux keeps that limit, but has no use for it. */
static rlim_t mark_of(const char *owner)
{
    struct hash hash = hash_text(owner);

    hash.hex[15] = '\0';
    return strtoull(hash.hex, NULL, 16) | 1ULL << 60;
}

void survivors_mark(const char *owner)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = owner ? mark_of(owner) : limit.rlim_max;
    setrlimit(RLIMIT_LOCKS, &limit);
}

static long kill_marked(rlim_t mark)
{
    AUTO_STRVEC names = {0};
    long killed = 0;

    folder_list("/proc", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        struct process_info info;
        struct rlimit limit;
        long pid;
        if (number_parse(names.items[i], &pid) &&
            prlimit((pid_t)pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_cur == mark &&
            process_read((pid_t)pid, &info) && info.state != 'Z')
            killed += kill((pid_t)pid, SIGKILL) == 0;
    }
    return killed;
}

long survivors_end(const char *owner)
{
    long found = kill_marked(mark_of(owner));

    for (double pause = 0.001; found && kill_marked(mark_of(owner)); pause = MIN(2 * pause, 1))
        clock_sleep(pause);
    return found;
}
