#include "os/process_tree.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"

void process_tree_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->members);
    *tree = (struct process_tree){0};
}

static bool is_spared(const struct process_info *process, const pid_t *spared, size_t spared_count)
{
    for (size_t i = 0; i < spared_count; i++)
        if (spared[i] == process->pid)
            return true;
    return words_find(WORDS(QUEUE_PROCESS_NAME, NOTIFIER_PROCESS_NAME, SAMPLER_PROCESS_NAME,
                            STANDBY_PROCESS_NAME),
                      process->name) >= 0;
}

struct process_tree process_tree_read(pid_t root, const pid_t *spared, size_t spared_count)
{
    AUTO_STRVEC names = {0};
    AUTO_PROCESS_TREE all = {0};
    struct process_tree tree = {0};

    folder_list("/proc", &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        struct process_info info;
        long pid;
        if (number_parse(names.items[i], &pid) && process_read((pid_t)pid, &info) && pid != root &&
            !is_spared(&info, spared, spared_count))
            *APPEND(all.members, all.count) = info;
    }
    for (size_t visited = 0; visited <= tree.count; visited++) {
        pid_t parent = visited ? tree.members[visited - 1].pid : root;
        for (size_t i = 0; i < all.count; i++)
            if (all.members[i].parent == parent)
                *APPEND(tree.members, tree.count) = all.members[i];
    }
    return tree;
}

void process_tree_signal(int signal_number)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    for (size_t i = 0; i < tree.count; i++)
        kill(tree.members[i].pid, signal_number);
}

static bool has_children(void)
{
    siginfo_t info;

    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool process_tree_has(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == pid)
            return true;
    return false;
}

bool process_tree_remains(void)
{
    AUTO_PROCESS_TREE tree =
        has_children() ? process_tree_read(getpid(), NULL, 0) : (struct process_tree){0};

    return tree.count;
}

void process_tree_kill(const pid_t *spared, size_t spared_count)
{
    double pause = 0.001;

    /* No time limit: a process stuck in a driver still holds its GPU, so the run is not over. */
    while (has_children()) {
        AUTO_PROCESS_TREE tree = process_tree_read(getpid(), spared, spared_count);
        size_t signalled = 0;
        for (size_t i = 0; i < tree.count; i++)
            signalled += kill(tree.members[i].pid, SIGKILL) == 0;
        if (!signalled)
            return;
        clock_sleep(pause);
        pause = MIN(pause * 2, 1);
        for (size_t i = 0; i < tree.count; i++)
            waitpid(tree.members[i].pid, NULL, WNOHANG);
        /* A process stays until its tracer has reaped each of its threads. */
        while (waitpid(-1, NULL, WNOHANG | (int)__WCLONE) > 0) {
        }
    }
}
