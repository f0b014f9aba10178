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
#include "container/guest.h"
#include "container/layer.h"
#include "container/runtime.h"
#include "data/layer.h"
#include "environment/prelude.h"
#include "environment/variables.h"
#include "model/command.h"
#include "model/state.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "protocol/encoded_assignment.h"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
/* There is no supervisor, so a signal stands in for its going: it closes the layers' channel. */
static volatile sig_atomic_t supervisor_end = -1;
static volatile sig_atomic_t stopped_by;

static void on_stop_signal(int number)
{
    int cause = errno;

    stopped_by = number;
    if (supervisor_end >= 0)
        close(supervisor_end);
    supervisor_end = -1;
    errno = cause;
}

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
    AUTO_FREE char *prompt = xformat(
        "(stint $%s) %s$ ", json_get_bool(call->begin, "beside") ? "STINT_RUN_ID" : "STINT_NAME",
        bash ? "\\u@\\h:\\w" : "");

    strvec_add_all(argv, bash ? WORDS("bash", "--norc") : WORDS("sh"));
    env_set(env, "PS1", prompt);
    env_set(env, "PROMPT_COMMAND", NULL);
}

int terminal_layer(struct node_call *call)
{
    const struct assignment *run = call->run;
    const json_t *command = json_object_get(call->begin, "command");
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
    variables_after_setup(&shell.env, run, call->begin);
    json_add_to_strvec(command, &argv);
    if (!command)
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
    /* In a container, the keeper signals every process. */
    return status_to_exit_code(attend(pid, !json_get_bool(call->begin, "kept"), -1, NULL));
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

static json_t *complete_begin(json_t *given, const char *const *argv)
{
    json_t *begin = json_pack("{sissssss}", "attempt", 1, "first_host", host_name(), "hosts",
                              host_name(), "partition", "local");

    json_object_update(begin, given);
    json_set_bool(begin, "terminal", true);
    if (argv)
        json_object_set_new(begin, "command", json_words(argv));
    return begin;
}

/* Says what a layer would have told the supervisor. -1 if none gave up. */
static int report_refusal(struct channel *reports)
{
    int code = -1;

    while (reports->in >= 0)
        channel_fill(reports);
    for (json_t *message; (message = channel_next(reports)); json_decref(message)) {
        if (message_is(message, "unready")) {
            note("%s", json_get_text_or(message, "reason", "?"));
            code = MAX((int)json_get_long(message, "exit_code"), 1);
        }
    }
    return code;
}

int terminal_run(struct assignment *run, json_t *begin, const char *const *argv)
{
    AUTO_JSON *complete = complete_begin(begin, argv);
    struct sigaction earlier[COUNT_OF(stop_signals)];
    sigset_t mask;
    int down[2];
    int up[2];

    if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC | O_NONBLOCK) < 0) {
        note("cannot start the program: %m");
        return EXIT_OWN_FAILURE;
    }
    CLEANUP(channel_close) struct channel reports = {.in = up[0], .out = -1};
    CLEANUP(node_call_free)
    struct node_call call = {
        .run = run, .node = json_get_long(begin, "node"), .channel = {.in = down[0], .out = up[1]}};
    supervisor_end = down[1];
    stopped_by = 0;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i],
                  &(struct sigaction){.sa_handler = on_stop_signal, .sa_flags = SA_RESTART},
                  &earlier[i]);

    node_call_begin(&call, complete);
    int status = data_layer(&call, container_layer);
    int stop = stopped_by;
    int refusal = report_refusal(&reports);

    sigprocmask(SIG_SETMASK, &mask, NULL);
    on_stop_signal(0);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &earlier[i], NULL);
    return stop ? 128 + stop : refusal >= 0 ? refusal : status;
}

int terminal_write(const struct assignment *run, json_t *begin, const char *const *argv,
                   const char *path, struct error *err)
{
    AUTO_JSON *call = json_pack("{sosOso}", "run", assignment_encode(run), "begin", begin,
                                "command", json_words(argv));
    AUTO_STRBUF line = {0};

    json_write_line(&line, call);
    return file_publish(path, &line, 0600, DURABLE, err);
}

int terminal_main(const char *path)
{
    AUTO_JSON *call = json_file_first_line(path);
    AUTO_DECODED_ASSIGNMENT decoded = {0};
    AUTO_STRVEC argv = {0};

    if (!json_object_get(call, "run")) {
        note("%s cannot read %s; runs_dir must be on a file system that the nodes share",
             host_name(), path);
        return EXIT_OWN_FAILURE;
    }
    assignment_decode(&decoded, json_object_get(call, "run"));
    json_add_to_strvec(json_object_get(call, "command"), &argv);
    return terminal_run(&decoded.run, json_object_get(call, "begin"), strvec_words(&argv));
}
