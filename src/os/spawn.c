#include "os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/signals.h"

static int place(int source, int target)
{
    if (source == STDIO_INHERIT)
        return 0;
    if (source == target && source != STDIO_NULL)
        return fcntl(target, F_SETFD, 0);
    if (source == STDIO_NULL)
        source = open("/dev/null", O_RDWR | O_CLOEXEC);
    /* A bare root has no /dev/null; a folder reads and writes as little. */
    if (source < 0)
        source = open("/", O_RDONLY | O_CLOEXEC);
    return dup2(source, target);
}

/*
 * The kernel signals a pipe's owner when the other end closes, if someone still holds this one.
 */
static void hold_lifeline(int fd)
{
    enum {
        OUT_OF_THE_WAY = 200
    };

    fcntl(fd, F_SETOWN, -getpid());
#ifdef F_SETSIG /* Only jobs have lifelines. */
    fcntl(fd, F_SETSIG, SIGKILL);
#endif
    fcntl(fd, F_SETFL, O_ASYNC);
    fcntl(fd, F_DUPFD, OUT_OF_THE_WAY);
}

static void become(const struct spawn *how, pid_t parent, int lifeline)
{
    sigset_t none;

    if (how->new_session)
        setsid();
    if (lifeline >= 0)
        hold_lifeline(lifeline);
    if (how->dies_with_us && !IS_CLIENT && (!process_end_with_parent() || getppid() != parent))
        return;
    if (place(how->in, 0) < 0 || place(how->out, 1) < 0 || place(how->err, 2) < 0 ||
        (how->extra && place(how->extra, 3) < 0) || (how->cwd && chdir(how->cwd) < 0))
        return;
    /* nohup and shells leave signals ignored, and Python then installs no handler for INT. */
    for (int number = 1; number < MIN(NSIG, 32); number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (how->prepare)
        how->prepare(how->context);
    if (how->env)
        environ = (char **)strvec_words(how->env);
    execvp(how->argv[0], (char *const *)how->argv);
}

/* The child borrows our memory until its program starts, which spares it a copy. */
static pid_t start_child(const struct spawn *how, int lifeline, int report)
{
    char **own_environment = environ;
    pid_t parent = getpid();
    sigset_t all;
    sigset_t mask;

    /* No handler of ours may run in it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    /* NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork): `become` allocates nothing. */
    pid_t pid = vfork();
    if (pid == 0) {
        become(how, parent, lifeline);
        fd_write_all(report, &(int){errno}, sizeof(int));
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork) */
    environ = own_environment;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return pid;
}

static pid_t start(const struct spawn *how, struct error *err)
{
    int report[2];
    int cause = 0;

    if (pipe2(report, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start %s", how->argv[0]);
    AUTO_CLOSE reader = report[0];
    int line[2] = {-1, -1};
    if (how->lifeline) {
        fd_close(how->lifeline);
        *how->lifeline = pipe2(line, O_CLOEXEC) == 0 ? line[1] : -1;
    }
    AUTO_CLOSE held = line[0];
    pid_t pid = start_child(how, held, report[1]);
    fd_close(&report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(reader, &cause, sizeof cause)) <= 0)
        return pid;
    if (pid > 0) {
        wait_for_child(pid);
        errno = cause;
    }
    return error_errno(err, "cannot start %s", how->argv[0]);
}

pid_t spawn(const struct spawn *how, struct error *err)
{
    struct spawn piped = *how;
    int *theirs[] = {&piped.in, &piped.out, &piped.err, &piped.extra};
    pid_t pid = 0;

    for (size_t i = 0; i < COUNT_OF(theirs); i++) {
        int ends[2] = {-1, -1};
        if (!how->pipes[i])
            continue;
        if (pipe2(ends, O_CLOEXEC) < 0)
            pid = error_errno(err, "cannot start %s", how->argv[0]);
        *how->pipes[i] = ends[i == 0];
        *theirs[i] = ends[i != 0];
    }
    pid = pid ?: start(&piped, err);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        if (how->pipes[i])
            fd_close(theirs[i]);
    return pid;
}

pid_t fork_with_streams(int in, int out, struct error *err)
{
    pid_t pid = fork();

    if (pid == 0) {
        dup2(in, STDIN_FILENO);
        dup2(out, STDOUT_FILENO);
        close_other_descriptors();
    }
    return pid < 0 ? error_errno(err, "cannot start a process") : pid;
}

int wait_for_child(pid_t pid)
{
    int status = W_EXITCODE(127, 0);

    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

bool child_ends_within(pid_t pid, double seconds, int *status)
{
    double deadline = clock_steady() + seconds;

    for (double pause = 1e-5; waitpid(pid, status, WNOHANG) == 0; pause = MIN(2 * pause, 0.1)) {
        if (clock_steady() >= deadline)
            return false;
        clock_sleep(pause);
    }
    return true;
}

void command_result_free(struct command_result *result)
{
    strbuf_free(&result->out);
    strbuf_free(&result->err);
}

struct stream {
    int fd;
    const char *unsent;
    struct strbuf *received;
};

static void feed(void *context)
{
    struct stream *stream = context;
    ssize_t sent = write(stream->fd, stream->unsent, strlen(stream->unsent));

    stream->unsent += MAX(sent, 0);
    if (!*stream->unsent || (sent < 0 && errno != EAGAIN))
        fd_close(&stream->fd);
}

static void drain(void *context)
{
    struct stream *stream = context;

    if (fd_read_some(stream->fd, stream->received, 65536) <= 0)
        fd_close(&stream->fd);
}

/* Serves the pipes until the outputs close and the command ends. False if we stopped waiting. */
static bool exchange(const struct command *command, struct stream streams[3], pid_t pid,
                     int *status)
{
    AUTO_LOOP loop = {0};
    double deadline = clock_steady() + command->timeout;
    double due = deadline;

    loop_write(&loop, &streams[0].fd, feed, &streams[0]);
    loop_read(&loop, &streams[1].fd, drain, &streams[1]);
    loop_read(&loop, &streams[2].fd, drain, &streams[2]);
    loop_timer(&loop, &due, NULL, NULL);
    while (streams[1].fd >= 0 || streams[2].fd >= 0) {
        loop_turn(&loop);
        if (clock_steady() >= deadline ||
            (command->give_up_on && strstr(strbuf_text(streams[2].received), command->give_up_on)))
            return false;
    }
    fd_close(&streams[0].fd);
    return child_ends_within(pid, deadline - clock_steady(), status);
}

/* One that hangs in a driver or a file system cannot die, and is left behind. */
static int kill_command(pid_t pid)
{
    int status = W_EXITCODE(0, SIGKILL);

    kill(-pid, SIGKILL);
    child_ends_within(pid, 3, &status);
    return status;
}

static int explain(const struct command *command, const struct command_result *result,
                   struct error *err)
{
    AUTO_FREE char *said = text_trim(xstrdup(strbuf_text(&result->err)));

    if (*said)
        return error_set(err, "%s", said);
    if (result->cut_short)
        return error_set(err, "%s did not answer within %.0f s", command->argv[0],
                         command->timeout);
    return error_set(err, "%s exited %d", command->argv[0], result->exit_code);
}

int command_run(const struct command *command, struct command_result *result, struct error *err)
{
    struct stream ours[] = {{.unsent = command->input ? command->input : ""},
                            {.received = &result->out},
                            {.received = &result->err}};
    int status = W_EXITCODE(127, 0);
    struct spawn how = {.argv = command->argv,
                        .env = command->env,
                        .cwd = command->cwd,
                        .pipes = {&ours[0].fd, &ours[1].fd, &ours[2].fd},
                        .new_session = true,
                        .dies_with_us = true};
    pid_t pid = spawn(&how, err);

    fd_set_nonblocking(ours[0].fd);
    result->cut_short = pid > 0 && !exchange(command, ours, pid, &status);
    for (int i = 0; i < 3; i++)
        fd_close(&ours[i].fd);
    result->exit_code = 127;
    if (pid < 0)
        return -1;
    result->exit_code = status_to_exit_code(result->cut_short ? kill_command(pid) : status);
    return result->exit_code || result->cut_short ? explain(command, result, err) : 0;
}
