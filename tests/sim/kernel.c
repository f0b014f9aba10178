/* Processes, signals and the clock. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "os/process_tree.h"
#include "world.h"

enum {
    MOST_TURNS_AN_INSTANT = 50000
};

struct world *world;
struct process *self_process;
static bool has_acted; /* On a pipe, since it last stirred the others. */
static uint64_t files; /* The descriptors that are known to be no pipes. */

int __real_kill(pid_t pid, int number);
int __real_ppoll(struct pollfd *entries, nfds_t count, const struct timespec *wait,
                 const sigset_t *mask);

long draw(long bound)
{
    world->random = world->random * 6364136223846793005U + 1442695040888963407U;
    return (long)(world->random >> 33) % bound;
}

bool chance(long percent)
{
    return draw(100) < percent;
}

static void add_trace(const char *prefix, const char *format, va_list args) PRINTF(2, 0);

static void add_trace(const char *prefix, const char *format, va_list args)
{
    AUTO_FREE char *text = xvformat(format, args);

    /* Its name differs from one time to the next. */
    for (char *home; (home = strstr(text, world->home));)
        memset(home, '.', strlen(world->home));
    snprintf(world->trace[world->trace_count++ % TRACE_LINES], sizeof world->trace[0],
             "%7.1f s  host %d  %s%s", world->now, self_process->host, prefix, text);
}

void trace(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_trace("", format, args);
    va_end(args);
}

void __wrap_note(const char *format, ...) PRINTF(1, 2);

WRAP(void, note, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_trace("stint: ", format, args);
    va_end(args);
}

void fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(world->failure, sizeof world->failure, format, args);
    va_end(args);
    REAL(kill)(0, SIGKILL);
    abort();
}

bool hosts_are_linked(int a, int b)
{
    const struct host *one = &world->hosts[a];
    const struct host *other = &world->hosts[b];

    if (a != b && a != LOGIN && b != LOGIN &&
        world->now < MAX(one->apart_until, other->apart_until))
        return false;
    return a == b || world->now >= MAX(MAX(one->cut_until, one->dead_until),
                                       MAX(other->cut_until, other->dead_until));
}

/* Only then are its pipes closed. SIGCHLD may come a moment later, so it is sent again. */
static void await_death(pid_t pid, pid_t parent)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);

    if (fd >= 0) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        close(fd);
    }
    REAL(kill)(parent, SIGCHLD);
}

static void await_turn(void)
{
    while (sem_wait(&self_process->turn) < 0) {
    }
    if (world->dying)
        await_death(world->dying, world->bereaved);
    world->dying = 0;
}

static struct process *choose_next(void)
{
    if (++world->turns_this_instant > MOST_TURNS_AN_INSTANT)
        fail("a process spins without letting time pass");
    for (;;) {
        double next = INFINITY;
        for (long i = 1; i <= MOST_PROCESSES; i++) {
            struct process *process =
                &world->processes[(self_process - world->processes + i) % MOST_PROCESSES];
            if (!process->pid || process->stopped)
                continue;
            if (process->wake_at <= world->now || (process->polls && process->stirred))
                return process;
            next = MIN(next, process->wake_at);
        }
        check_programs();
        world->now = next;
        world->turns_this_instant = 0;
    }
}

/* Pipes never lead out of a job. */
static void stir_job(const struct process *cause)
{
    EACH_PROCESS (other)
        other->stirred = other->stirred || (other->job == cause->job && other != cause);
}

static void yield(double until, bool polls)
{
    if (has_acted)
        stir_job(self_process);
    has_acted = self_process->stirred = false;
    self_process->wake_at = until;
    self_process->polls = polls;
    struct process *next = choose_next();
    if (next != self_process) {
        sem_post(&next->turn);
        await_turn();
    }
}

WRAP(int, ppoll, struct pollfd *entries, nfds_t count, const struct timespec *wait,
     const sigset_t *mask)
{
    double until = world->now + (double)wait->tv_sec + (double)wait->tv_nsec / 1e9;
    int ready = 0;

    while (!(count && (ready = REAL(ppoll)(entries, count, &(struct timespec){0}, mask))) &&
           world->now < until)
        yield(until, count);
    if (++world->turns_this_instant > MOST_TURNS_AN_INSTANT)
        fail("a process spins without letting time pass");
    return ready;
}

static uint64_t bit_of(int fd)
{
    return fd >= 0 && fd < 64 ? UINT64_C(1) << fd : 0;
}

int kernel_note_file(int fd)
{
    files |= bit_of(fd);
    return fd;
}

void kernel_note_use(int fd)
{
    has_acted = has_acted || !(files & bit_of(fd));
}

WRAP(int, close, int fd)
{
    kernel_note_use(fd);
    files &= ~bit_of(fd);
    return REAL(close)(fd);
}

WRAP(int, dup2, int from, int to)
{
    has_acted = true;
    files &= ~bit_of(to);
    return REAL(dup2)(from, to);
}

WRAP(int, pipe2, int *ends, int flags)
{
    int result = REAL(pipe2)(ends, flags);

    files &= result < 0 ? files : ~(bit_of(ends[0]) | bit_of(ends[1]));
    return result;
}

/* Each host's steady clock has its own origin, and its wall clock is a little off. */
WRAP(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    int host = self_process->host;
    double origin =
        clock == CLOCK_REALTIME ? UNIX_EPOCH + world->hosts[host].skew : 1000 * (host + 1);
    double whole;

    time->tv_nsec = (long)(modf(world->now, &whole) * 1e9);
    time->tv_sec = (time_t)(whole + origin);
    return 0;
}

static struct process *last_forked;

WRAP(pid_t, fork, void)
{
    struct process *child = world->processes;

    while (child->pid)
        if (++child == world->processes + MOST_PROCESSES)
            fail("there are too many processes");
    *child = (struct process){.parent = self_process,
                              .host = self_process->host,
                              .job = self_process->job,
                              .start = self_process->start,
                              .only_looks = self_process->only_looks,
                              .in_step = self_process->in_step,
                              .holds_signals = self_process->holds_signals};
    sem_init(&child->turn, 1, 0);
    pid_t pid = REAL(fork)();
    if (pid == 0) {
        self_process = child;
        has_acted = true;
        await_turn();
        return 0;
    }
    child->pid = pid;
    last_forked = child;
    return pid;
}

static void bury(struct process *process, int status)
{
    struct process *heir = process->parent;

    stir_job(process);
    process->parent->stirred = true;
    if (process->is_batch && world->jobs[process->job - 1].start == process->start)
        world->jobs[process->job - 1].status = status;
    process->pid = 0;
    while (!heir->adopts)
        heir = heir->parent;
    EACH_PROCESS (child) {
        if (child->parent != process)
            continue;
        child->parent = heir;
        if (child->dies_with_parent)
            kernel_signal(child, SIGKILL);
    }
}

WRAP(void, _exit, int code)
{
    pid_t pid = self_process->pid;

    bury(self_process, W_EXITCODE(code, 0));
    world->dying = pid;
    world->bereaved = self_process->parent->pid;
    sem_post(&choose_next()->turn);
    REAL(_exit)(code);
}

/* What a launcher passes on reaches every process of the task, and not only stint's own. */
static void warn_whole_task(const struct process *task)
{
    EACH_PROCESS (program)
        if (program->training && program->job == task->job && program->host == task->host &&
            world->runs[program->training].on_warning == IGNORES_IT)
            fail("killed by a warning: run %ld has no handler for USR1", program->training);
}

void kernel_signal(struct process *process, int number)
{
    if (number == SIGUSR1 && process->in_step && process->parent == self_process &&
        self_process->job && !self_process->in_step)
        warn_whole_task(process);
    if (number == SIGSTOP || number == SIGTSTP || number == SIGCONT) {
        if (process->training && process->stopped != (number != SIGCONT))
            trace("the program of run %ld on host %d %s", process->training, process->host,
                  number == SIGCONT ? "goes on" : "is paused");
        process->stopped = number != SIGCONT;
        world->pauses += process->stopped && self_process != world->processes;
        if (process->stopped)
            return;
    }
    REAL(kill)(process->pid, number);
    process->stirred = true;
    if (number == SIGCONT || (number != SIGKILL && process->holds_signals))
        return;
    if (process->training)
        trace("the program of run %ld on host %d is killed", process->training, process->host);
    await_death(process->pid, process->parent->pid);
    bury(process, number);
}

WRAP(int, kill, pid_t pid, int number)
{
    EACH_PROCESS (process)
        if (process->pid == pid)
            kernel_signal(process, number);
    return 0;
}

WRAP(int, prctl, int option, ...)
{
    self_process->dies_with_parent |= option == PR_SET_PDEATHSIG;
    self_process->adopts |= option == PR_SET_CHILD_SUBREAPER;
    return option == PR_SET_CHILD_SUBREAPER ? REAL(prctl)(option, 1) : 0;
}

WRAP(int, sigprocmask, int how, const sigset_t *set, sigset_t *earlier)
{
    self_process->holds_signals |= sigismember(set, SIGTERM);
    return REAL(sigprocmask)(how, set, earlier);
}

WRAP(int, mlockall, int flags)
{
    return 0;
}

WRAP(long, survivors_end, const char *records, long last, double patience)
{
    long count = 0;

    EACH_PROCESS (process) {
        if (process->survives && process->attempt <= last &&
            process->training == strtol(strrchr(records, '/') + 1, NULL, 10)) {
            kernel_signal(process, SIGKILL);
            count++;
        }
    }
    return count;
}

/* Less those on hosts that cannot be reached. */
WRAP(struct process_tree, process_tree_read, pid_t root, const pid_t *spared, size_t spared_count)
{
    struct process_tree tree = {0};

    EACH_PROCESS (process) {
        const struct process *above = process;
        bool is_spared = false;
        for (; above && above->pid != root; above = above->parent)
            for (size_t i = 0; i < spared_count; i++)
                is_spared = is_spared || spared[i] == above->pid;
        if (above && above != process && !is_spared && hosts_are_linked(above->host, process->host))
            APPEND(tree.members, tree.count)->pid = process->pid;
    }
    return tree;
}

WRAP(void, process_tree_kill, const pid_t *spared, size_t spared_count)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), spared, spared_count);

    for (size_t i = 0; i < tree.count; i++)
        kill(tree.members[i].pid, SIGKILL);
    for (size_t i = 0; i < tree.count; i++)
        waitpid(tree.members[i].pid, NULL, WNOHANG);
}

struct process *kernel_spawn(int host, int (*work)(long), long argument)
{
    if (fork() == 0)
        _exit(work(argument));
    last_forked->host = host;
    return last_forked;
}

static void on_crash(int number)
{
    fail("a process died of signal %d", number);
}

void kernel_boot(void)
{
    setpgid(0, 0);
    self_process = world->processes;
    self_process->pid = getpid();
    sem_init(&self_process->turn, 1, 0);
    process_tree_adopt_orphans();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGSEGV, on_crash);
    signal(SIGFPE, on_crash);
    signal(SIGABRT, on_crash);
}
