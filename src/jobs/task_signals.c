#include "jobs/task_signals.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "core/platform.h"
#include "node/handlers.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process_tree.h"

static const double first_look = 0.05;
static const double longest_pause = 2;

static char *program_of(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/exe", pid);

    return file_read_link(path);
}

static void pass_on(void *context, int number)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    AUTO_FREE char *own = program_of(getpid());

    (void)context;
    for (size_t i = 0; number != SIGCHLD && i < tree.count; i++) {
        AUTO_FREE char *program = program_of(tree.members[i].pid);
        if (text_equal(program, own))
            kill(tree.members[i].pid, number);
    }
}

/* Any thread may be the one that gets a signal. Those that are traced already refuse. */
static void trace(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/task", pid);
    DIR *threads = opendir(path);

    for (struct dirent *entry; threads && (entry = readdir(threads));)
        if (*entry->d_name != '.')
            ptrace(PTRACE_SEIZE, (pid_t)strtol(entry->d_name, NULL, 10), 0L,
                   (long)PTRACE_O_TRACECLONE);
    if (threads)
        closedir(threads);
}

/* Data-loader workers inherit the handler, and their death would fail the trainer. */
static void look_for_savers(void *context)
{
    struct task_signals *self = context;
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    AUTO_PROCESS_TREE savers = {0};
    double now = clock_steady();

    for (const struct process_info *process = tree.members;
         process && process < tree.members + tree.count; process++) {
        unsigned long long caught = process_caught_signals(process->pid);
        if (self->warning && (caught & SIGNAL_BIT(self->warning)) &&
            (!(caught & SIGNAL_BIT(SIGTERM)) || process_tree_has(&savers, process->parent)))
            *APPEND(savers.members, savers.count) = *process;
        if (process_tree_has(&savers, process->pid) ||
            handler_needs_spared(&tree, process, SIGTERM) ||
            (self->warning && handler_needs_spared(&tree, process, self->warning)))
            trace(process->pid);
    }
    self->look_at = now + MIN(first_look + (now - self->began) / 50, longest_pause);
}

void task_signals_open(struct task_signals *self, struct loop *loop)
{
    self->began = clock_steady();
    self->look_at = self->began + first_look;
    if (self->site.signals_tasks_only)
        loop_signals(loop, &self->held, pass_on, NULL, self);
    else if (self->site.has_grace)
        loop_timer(loop, &self->look_at, look_for_savers, self);
}

/* Root's processes may be hidden. */
static bool is_from_scheduler(pid_t thread)
{
    struct process_info sender;
    siginfo_t info;

    if (ptrace(PTRACE_GETSIGINFO, thread, 0L, &info) < 0 || info.si_code != SI_USER)
        return false;
    if (!process_read(info.si_pid, &sender))
        return info.si_uid == 0 && getuid() != 0;
    EACH_PLATFORM (platform)
        if (text_equal(sender.name, platform->node_daemon))
            return true;
    return false;
}

/* It may have got a handler since it was first traced. */
static bool would_die(pid_t thread)
{
    struct process_info process;

    return !process_read(thread, &process) || !handler_saves(&process, SIGTERM) ||
           process_tracer(process.parent) == getpid();
}

bool task_signals_take(pid_t pid, int status)
{
    if (!WIFSTOPPED(status))
        return false;
    long number = WSTOPSIG(status);
    int event = status >> 16;
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        ptrace(PTRACE_LISTEN, pid, 0L, 0L);
    else if (event || (number == SIGTERM && is_from_scheduler(pid) && would_die(pid)))
        ptrace(PTRACE_CONT, pid, 0L, 0L);
    else
        ptrace(PTRACE_CONT, pid, 0L, number);
    return true;
}
