#include "node/oom.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/strvec.h"
#include "base/text.h"
#include "core/platform.h"
#include "core/verdict.h"
#include "os/clock.h"
#include "os/file.h"

enum {
    LOOK_EVERY = 120
};

struct counter {
    long kills; /* -1 if there is no such counter. */
    bool is_of_job;
};

static long read_kills(const char *path)
{
    AUTO_FREE char *text = file_read_text(path);
    const char *line = text ? strstr(text, "\noom_kill ") : NULL;

    return line ? strtol(line + strlen("\noom_kill "), NULL, 10) : -1;
}

/* `membership` is a line of /proc/self/cgroup. */
static struct counter read_group(const char *membership)
{
    const char *old = strstr(membership, ":memory:");
    const char *group = old ? old + strlen(":memory:") : text_after(membership, "0::");

    if (!group)
        return (struct counter){.kills = -1};
    const char *step = NULL;
    EACH_PLATFORM (platform)
        if (!step && platform->step_group)
            step = strstr(group, platform->step_group);
    /* Version 2 counts a kill in every group above, so the job's has those of all its steps. */
    AUTO_FREE char *path = old ? xformat("/sys/fs/cgroup/memory%s/memory.oom_control", group)
                               : xformat("/sys/fs/cgroup%.*s/memory.events",
                                         (int)(step ? step - group : (long)strlen(group)), group);
    return (struct counter){read_kills(path), .is_of_job = step};
}

static struct counter read_counter(void)
{
    AUTO_FREE char *membership = file_read_text("/proc/self/cgroup");
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, membership ? membership : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct counter counter = read_group(lines.items[i]);
        if (counter.kills >= 0)
            return counter;
    }
    long whole_machine = read_kills("/proc/vmstat");
    return (struct counter){.kills = MAX(whole_machine, 0)};
}

long oom_kill_count(void)
{
    return read_counter().kills;
}

/*
 * The kernel kills the largest process, and a small one that fills /dev/shm is not that. This adds
 * a tenth of the limit to the size of ours and its children, so that one is left to tell the tale.
 */
static void go_first(void)
{
    const char *path = "/proc/self/oom_score_adj";
    AUTO_FREE char *now = file_read_text(path);

    if (text_equal(now, "0"))
        file_write(path, "100", strlen("100"), 0, NULL);
}

struct oom_watch oom_watch_begin(bool has_job)
{
    struct counter counter = read_counter();

    if (counter.is_of_job)
        go_first();
    return (struct oom_watch){has_job && counter.is_of_job, counter.kills, counter.kills,
                              clock_steady() + LOOK_EVERY};
}

void oom_watch_look(void *context)
{
    struct oom_watch *watch = context;

    watch->explained = MAX(watch->explained, watch->at_last_look);
    watch->at_last_look = oom_kill_count();
    watch->look_at = clock_steady() + LOOK_EVERY;
}

/* As shells, PyTorch's loaders, and Python's pools and subprocess module put it. */
static bool speaks_of_a_kill(const char *words)
{
    return text_contains_any(words, WORDS("Killed", "SIGKILL", "signal 9", "exited unexpectedly",
                                          "terminated abruptly", "terminated unexpectedly"));
}

bool oom_explains(struct oom_watch *watch, int exit_code, const char *last_words)
{
    bool was_killed = exit_code == 128 + SIGKILL;

    /* Where others share the counter, a failure and a kill may have nothing to do with each other.
     */
    if (!was_killed && (!exit_code || exit_code == EXIT_CONTINUE ||
                        !(watch->is_private || speaks_of_a_kill(last_words))))
        return false;
    long kills = oom_kill_count();
    if (kills <= watch->explained)
        return false;
    /* So the ranks that this one brings down do not take the blame. */
    watch->explained = kills;
    return true;
}
