#include "node/blocked.h"

#include <stdlib.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "os/spawn.h"

static char *proc_text(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);

    return file_read_text(path);
}

static char *describe_call(pid_t pid)
{
    static const struct {
        long number;
        const char *doing;
        bool names_file;
    } calls[] = {
        {SYS_read, "reading", true},
        {SYS_pread64, "reading", true},
        {SYS_recvfrom, "reading", true},
        {SYS_recvmsg, "reading", true},
        {SYS_write, "writing", true},
        {SYS_sendto, "writing", true},
        {SYS_fsync, "syncing", true},
        {SYS_flock, "waiting for a lock on", true},
        {SYS_connect, "connecting", true},
        {SYS_ioctl, "in a driver call on", true},
        {SYS_openat, "opening a file", false},
        {SYS_futex, "waiting for a lock or another thread", false},
        {SYS_wait4, "waiting for a child process", false},
        {SYS_clock_nanosleep, "sleeping", false},
        {SYS_nanosleep, "sleeping", false},
    };
    AUTO_FREE char *text = proc_text(pid, "syscall");
    char *rest = text;
    long number = text ? strtol(text, &rest, 10) : -1;

    for (size_t i = 0; rest != text && i < COUNT_OF(calls); i++) {
        if (calls[i].number != number)
            continue;
        AUTO_FREE char *link = xformat("/proc/%d/fd/%ld", pid, strtol(rest, NULL, 16));
        AUTO_FREE char *file = calls[i].names_file ? file_read_link(link) : NULL;
        return xformat("%s%s%s", calls[i].doing, file ? " " : "", file ? file : "");
    }
    return xstrdup("waiting");
}

static char *describe_process(const struct process_info *process)
{
    AUTO_FREE char *doing = process->state == 'R'   ? xstrdup("running")
                            : process->state == 'T' ? xstrdup("stopped by a signal")
                                                    : describe_call(process->pid);
    AUTO_FREE char *function = proc_text(process->pid, "wchan");
    bool in_kernel = function && *function && *function != '0';

    return xformat("%s (pid %d) was %s%s%s%s", process->name, process->pid, doing,
                   process->state == 'D' ? ", uninterruptibly" : "", in_kernel ? ", in " : "",
                   in_kernel ? function : "");
}

static struct process_tree rank_and_below(pid_t rank)
{
    AUTO_PROCESS_TREE below = process_tree_read(rank, NULL, 0);
    struct process_tree all = {0};
    struct process_info info;

    if (process_read(rank, &info))
        *APPEND(all.members, all.count) = info;
    for (size_t i = 0; i < below.count; i++)
        *APPEND(all.members, all.count) = below.members[i];
    return all;
}

void blocked_describe(pid_t rank, struct strvec *lines)
{
    AUTO_PROCESS_TREE tree = rank_and_below(rank);

    for (size_t i = 0; i < tree.count; i++)
        if (tree.members[i].state != 'Z')
            strvec_add_owned(lines, describe_process(&tree.members[i]));
}

char *blocked_python_stacks(pid_t rank, const struct strvec *env)
{
    AUTO_PROCESS_TREE tree = rank_and_below(rank);

    for (size_t i = 0; i < tree.count; i++) {
        if (!text_after(tree.members[i].name, "python"))
            continue;
        AUTO_FREE char *pid = xformat("%d", tree.members[i].pid);
        AUTO_RESULT result = {0};
        struct command dump = {.argv = WORDS("py-spy", "dump", "--nonblocking", "--pid", pid),
                               .env = env,
                               .timeout = 2};
        if (command_run(&dump, &result, NULL) == 0)
            return strbuf_take(&result.out);
        break;
    }
    return xstrdup("");
}
