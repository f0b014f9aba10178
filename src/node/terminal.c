#include "node/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "container/runtime.h"
#include "environment/prelude.h"
#include "environment/variables.h"
#include "model/command.h"
#include "model/state.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"

/* Collects `report` meanwhile, if it is open. Returns the child's wait status. */
static int attend(pid_t child, bool forwards, int report_fd, struct strbuf *report)
{
    AUTO_CLOSE signals = signals_open(node_held_signals);
    struct pollfd entries[] = {{signals, POLLIN, 0}, {report_fd, POLLIN, 0}};
    struct signalfd_siginfo info;
    int status = W_EXITCODE(EXIT_OWN_FAILURE, 0);

    while (waitpid(child, &status, WNOHANG) == 0) {
        poll(entries, COUNT_OF(entries), -1);
        if (entries[1].revents && fd_read_some(report_fd, report, 65536) == 0)
            entries[1].fd = -1;
        /* The terminal sends its keys' signals to the child too. */
        while (read(signals, &info, sizeof info) == sizeof info)
            if (forwards && info.ssi_signo != SIGCHLD &&
                (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP))
                kill(child, (int)info.ssi_signo);
    }
    while (report_fd >= 0 && fd_read_some(report_fd, report, 65536) > 0) {
    }
    return status;
}

/* 0, or an exit code with `err`. */
static int run_prelude(const struct assignment *run, struct shell_state *shell, struct error *err)
{
    AUTO_FREE char *script = prelude_script(run);
    AUTO_FREE char *step = NULL;
    AUTO_STRBUF report = {0};
    int ends[2];

    if (!script) {
        variables_from_settings(&shell->env, run);
        return 0;
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start setup"), 1;
    AUTO_CLOSE reader = ends[0];
    pid_t pid = spawn(&(struct spawn){.argv = WORDS("bash", "-c", script),
                                      .env = &shell->env,
                                      .cwd = shell->cwd,
                                      .out = STDERR_FILENO,
                                      .err = STDERR_FILENO,
                                      .extra = ends[1]},
                      err);
    close(ends[1]);
    if (pid < 0)
        return 127;
    fd_set_nonblocking(reader);
    int code = status_to_exit_code(attend(pid, true, reader, &report));
    if (prelude_read_report(&report, shell, &step))
        return 0;
    error_set(err, "%.100s exited %d before the program started", step, code);
    return MAX(code, 1);
}

/* No rc file, which could undo what has just been prepared. */
static void add_prompt(struct strvec *argv, struct strvec *env, const struct node_call *call)
{
    AUTO_FREE char *bash = runtime_program("bash", env_get(env, "PATH"));
    /* The name stays in its variable, so that the shell never reads it as code. */
    AUTO_FREE char *prompt =
        xformat("(stint $%s) %s$ ", call->begin.beside.is_set ? "STINT_RUN_ID" : "STINT_NAME",
                bash ? "\\u@\\h:\\w" : "");

    strvec_add_all(argv, bash ? WORDS("bash", "--norc") : WORDS("sh"));
    env_set(env, "PS1", prompt);
    env_set(env, "PROMPT_COMMAND", NULL);
}

int terminal_layer(struct node_call *call)
{
    const struct assignment *run = call->run;
    CLEANUP(shell_state_free) struct shell_state shell = {.cwd = xstrdup(run->cwd)};
    AUTO_STRVEC argv = {0};
    AUTO_ERROR err = {0};

    if (node_must_stop(call))
        return 1;
    if (!file_is_folder(run->cwd)) {
        note("%s cannot see the folder %s", host_name(), run->cwd);
        return 1;
    }
    strvec_add_all(&shell.env, strvec_words(&call->env));
    int code = run_prelude(run, &shell, &err);
    if (code) {
        note("%s", err.message);
        return code;
    }
    variables_after_setup(&shell.env, run, &call->begin);
    strvec_add_all(&argv, strvec_words(&call->command));
    if (!call->has_command)
        run_command_words(run->settings, run->params, &argv);
    else if (!argv.count)
        add_prompt(&argv, &shell.env, call);

    AUTO_CLOSE held = signals_open(node_held_signals);
    pid_t pid = spawn(&(struct spawn){.argv = strvec_words(&argv),
                                      .env = &shell.env,
                                      .cwd = shell.cwd,
                                      .in = STDIO_INHERIT,
                                      .out = STDIO_INHERIT,
                                      .err = STDIO_INHERIT,
                                      .dies_with_us = true,
                                      .prepare = shell_state_apply,
                                      .context = &shell},
                      &err);
    if (pid < 0) {
        code = errno == ENOENT ? 127 : 126;
        note("%s", err.message);
        return code;
    }
    return status_to_exit_code(attend(pid, !call->is_kept, -1, NULL));
}

/* Unlike a KILL, this lets salloc give its nodes back. */
static void hang_up_with_parent(const void *context)
{
    (void)context;
    prctl(PR_SET_PDEATHSIG, SIGHUP);
}

int terminal_spawn(const char *const *argv, const struct strvec *env, struct error *err)
{
    AUTO_CLOSE held = signals_open(node_held_signals);
    pid_t pid = spawn(&(struct spawn){.argv = argv,
                                      .env = env,
                                      .in = STDIO_INHERIT,
                                      .out = STDIO_INHERIT,
                                      .err = STDIO_INHERIT,
                                      .prepare = hang_up_with_parent},
                      err);

    return pid < 0 ? -1 : status_to_exit_code(attend(pid, true, -1, NULL));
}
