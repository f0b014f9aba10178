#include "node/warning.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static bool handles(pid_t pid, int signal_number)
{
    /* Only something that catches every signal, to clean up or to forward, catches all of these. */
    const unsigned long long wrapper =
        SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ);
    AUTO_FREE char *path = xformat("/proc/%d/status", pid);
    AUTO_FREE char *status = file_read_text(path);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    unsigned long long caught = line ? strtoull(line + strlen("\nSigCgt:"), NULL, 16) : 0;

    return (caught & SIGNAL_BIT(signal_number)) && (caught & wrapper) != wrapper;
}

static bool was_passed(const struct process_tree *passed, const struct process_info *process)
{
    for (size_t i = 0; i < passed->count; i++)
        if (passed->members[i].pid == process->pid &&
            passed->members[i].started == process->started)
            return true;
    return false;
}

static bool has_parent_in(const struct process_tree *tree, const struct process_info *process)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == process->parent)
            return true;
    return false;
}

void warning_spare_current(struct warning *warning)
{
    process_tree_free(&warning->passed);
    warning->passed = process_tree_read(getpid(), NULL, 0);
}

size_t warning_deliver(struct warning *warning)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    struct process_tree passed = {0};
    size_t warned = 0;

    for (size_t i = 0; i < tree.count; i++) {
        const struct process_info *process = &tree.members[i];
        if (!was_passed(&warning->passed, process) && !has_parent_in(&passed, process)) {
            bool passes_it_on = warning->through_srun && strcmp(process->name, "srun") == 0;
            if (process->state == 'Z' ||
                !(passes_it_on || handles(process->pid, warning->signal_number)) ||
                kill(process->pid, warning->signal_number) < 0)
                continue;
            warned++;
        }
        *APPEND(passed.members, passed.count) = *process;
    }
    process_tree_free(&warning->passed);
    warning->passed = passed;
    return warned;
}
