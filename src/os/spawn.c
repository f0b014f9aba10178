#include "os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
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

static void become(const struct spawn *how, pid_t parent)
{
    sigset_t none;

    if (how->new_session)
        setsid();
    if (how->dies_with_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        return;
    if (place(how->in, 0) < 0 || place(how->out, 1) < 0 || place(how->err, 2) < 0 ||
        (how->extra && place(how->extra, 3) < 0) || (how->cwd && chdir(how->cwd) < 0))
        return;
    /* nohup and shells leave signals ignored, and Python then installs no handler for INT. */
    for (int number = 1; number < SIGSYS; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (how->prepare)
        how->prepare(how->context);
    if (how->env)
        environ = (char **)strvec_words(how->env);
    execvp(how->argv[0], (char *const *)how->argv);
}

pid_t spawn(const struct spawn *how, struct error *err)
{
    int report[2];
    pid_t parent = getpid();
    int cause = 0;

    if (pipe2(report, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start %s", how->argv[0]);
    AUTO_CLOSE reader = report[0];
    pid_t pid = fork();
    if (pid == 0) {
        become(how, parent);
        cause = errno;
        fd_write_all(report[1], &cause, sizeof cause);
        _exit(127);
    }
    fd_close(&report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(reader, &cause, sizeof cause)) <= 0)
        return pid;
    if (pid > 0) {
        wait_for_child(pid);
        errno = cause;
    }
    return error_errno(err, "cannot start %s", how->argv[0]);
}

void close_other_descriptors(void)
{
    AUTO_STRVEC names = {0};
    long fd;

    folder_list("/proc/self/fd", &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        if (number_parse(names.items[i], &fd) && fd > STDERR_FILENO)
            close((int)fd);
}

int wait_for_child(pid_t pid)
{
    int status = W_EXITCODE(127, 0);

    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

void command_result_free(struct command_result *result)
{
    strbuf_free(&result->out);
    strbuf_free(&result->err);
}

/* Feeds and drains the pipes until the outputs close. False if we stopped waiting. */
static bool exchange(const struct command *command, struct pollfd pipes[3],
                     struct command_result *result)
{
    struct strbuf *sinks[] = {NULL, &result->out, &result->err};
    const char *input = command->input ? command->input : "";
    double deadline = clock_steady() + command->timeout;

    while (pipes[1].fd >= 0 || pipes[2].fd >= 0) {
        if (!*input)
            fd_close(&pipes[0].fd);
        if (clock_steady() >= deadline)
            return false;
        if (poll(pipes, 3, clock_poll_ms(deadline - clock_steady())) <= 0)
            continue;
        if (pipes[0].revents) {
            ssize_t sent = write(pipes[0].fd, input, strlen(input));
            input = sent < 0 && errno != EAGAIN ? "" : input + MAX(sent, 0);
        }
        for (int i = 1; i < 3; i++)
            if (pipes[i].revents && fd_read_some(pipes[i].fd, sinks[i], 65536) <= 0)
                fd_close(&pipes[i].fd);
        if (command->give_up_on && strstr(strbuf_text(&result->err), command->give_up_on))
            return false;
    }
    return true;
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
    struct pollfd ours[3];
    int theirs[3];
    bool have_pipes = true;

    for (int i = 0; i < 3; i++) {
        int ends[2] = {-1, -1};
        have_pipes = pipe2(ends, O_CLOEXEC) == 0 && have_pipes;
        ours[i] = (struct pollfd){.fd = ends[i == 0], .events = i == 0 ? POLLOUT : POLLIN};
        theirs[i] = ends[i != 0];
    }
    fd_set_nonblocking(ours[0].fd);
    struct spawn how = {.argv = command->argv,
                        .env = command->env,
                        .cwd = command->cwd,
                        .in = theirs[0],
                        .out = theirs[1],
                        .err = theirs[2],
                        .new_session = true,
                        .dies_with_us = true};
    pid_t pid = have_pipes ? spawn(&how, err) : error_errno(err, "cannot start %s", how.argv[0]);
    for (int i = 0; i < 3; i++)
        fd_close(&theirs[i]);
    result->cut_short = pid > 0 && !exchange(command, ours, result);
    for (int i = 0; i < 3; i++)
        fd_close(&ours[i].fd);
    result->exit_code = 127;
    if (pid < 0)
        return -1;
    if (result->cut_short)
        kill(-pid, SIGKILL);
    result->exit_code = status_to_exit_code(wait_for_child(pid));
    return result->exit_code || result->cut_short ? explain(command, result, err) : 0;
}
