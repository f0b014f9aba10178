#include "os/family.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"

void family_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void family_free(struct family *family)
{
    free(family->members);
    *family = (struct family){0};
}

static bool is_spared(const struct process_info *process, const pid_t *spared, size_t spared_count)
{
    for (size_t i = 0; i < spared_count; i++)
        if (spared[i] == process->pid)
            return true;
    return words_find(WORDS(QUEUE_PROCESS_NAME, SAMPLER_PROCESS_NAME), process->name) >= 0;
}

struct family family_read(pid_t root, const pid_t *spared, size_t spared_count)
{
    AUTO_STRVEC names = {0};
    AUTO_FAMILY all = {0};
    struct family family = {0};

    folder_list("/proc", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        struct process_info info;
        long pid;
        if (number_parse(names.items[i], &pid) && process_read((pid_t)pid, &info) && pid != root &&
            !is_spared(&info, spared, spared_count))
            *APPEND(all.members, all.count) = info;
    }
    for (size_t visited = 0; visited <= family.count; visited++) {
        pid_t parent = visited ? family.members[visited - 1].pid : root;
        for (size_t i = 0; i < all.count; i++)
            if (all.members[i].parent == parent)
                *APPEND(family.members, family.count) = all.members[i];
    }
    return family;
}

void family_signal(int signal_number)
{
    AUTO_FAMILY family = family_read(getpid(), NULL, 0);

    for (size_t i = 0; i < family.count; i++)
        kill(family.members[i].pid, signal_number);
}

static bool has_children(void)
{
    siginfo_t info;

    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool family_remains(void)
{
    AUTO_FAMILY family = has_children() ? family_read(getpid(), NULL, 0) : (struct family){0};

    return family.count;
}

void family_kill(const pid_t *spared, size_t spared_count)
{
    double pause = 0.001;

    /* No time limit: a process stuck in a driver still holds its GPU, so the run is not over. */
    while (has_children()) {
        AUTO_FAMILY family = family_read(getpid(), spared, spared_count);
        size_t signalled = 0;
        for (size_t i = 0; i < family.count; i++)
            signalled += kill(family.members[i].pid, SIGKILL) == 0;
        if (!signalled)
            return;
        clock_sleep(pause);
        pause = MIN(pause * 2, 1);
        for (size_t i = 0; i < family.count; i++)
            waitpid(family.members[i].pid, NULL, WNOHANG);
    }
}
