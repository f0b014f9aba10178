#include "node/terminal.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/command.h"
#include "core/state.h"
#include "node/program.h"
#include "node/teardown.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/signals.h"
#include "plugins/environment/wandb_files.h"

struct foreground {
    struct loop loop;
    int signals;
    pid_t child;
    bool forwards;
};

static void forward_signals(void *context)
{
    const struct foreground *front = context;
    struct signalfd_siginfo info;

    /* The terminal sends its keys' signals to the child too. */
    while (read(front->signals, &info, sizeof info) == sizeof info)
        if (front->forwards && info.ssi_signo != SIGCHLD &&
            (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP))
            kill(front->child, (int)info.ssi_signo);
}

static void foreground_open(struct foreground *front)
{
    *front = (struct foreground){.signals = signals_open(node_held_signals)};
    loop_read(&front->loop, &front->signals, forward_signals, front);
}

static void foreground_close(struct foreground *front)
{
    loop_free(&front->loop);
    fd_close(&front->signals);
}

/* Returns the child's wait status. */
static int attend(struct foreground *front, pid_t child, bool forwards)
{
    int status = W_EXITCODE(EXIT_OWN_FAILURE, 0);

    front->child = child;
    front->forwards = forwards;
    while (waitpid(child, &status, WNOHANG) == 0)
        loop_turn(&front->loop);
    return status;
}

/* No rc file, which could undo what has just been prepared. */
static void add_prompt(struct strvec *argv, struct strvec *env, const struct node_call *call)
{
    AUTO_FREE char *bash = path_search("bash", env_get(env, "PATH"));
    /* The name stays in its variable, so that the shell never reads it as code. */
    AUTO_FREE char *prompt =
        xformat("(stint $%s) %s$ ", call->begin.beside.is_set ? "STINT_RUN_ID" : "STINT_NAME",
                bash ? "\\u@\\h:\\w" : "");

    strvec_add_all(argv, bash ? WORDS("bash", "--norc") : WORDS("sh"));
    env_set(env, "PS1", prompt);
    env_set(env, "PROMPT_COMMAND", NULL);
}

static int start_program(const struct node_call *call, struct setup *setup,
                         struct shell_reports *reports, pid_t *pid, struct error *err)
{
    AUTO_STRVEC argv = {0};

    if (call->program->prepare) {
        struct parallelism found = call->program->prepare(setup);
        parallelism_free(&found);
    }
    if (platform_of(call->run->settings)->terminal_env)
        platform_of(call->run->settings)->terminal_env(&setup->shell.env);
    if (wandb_files_offer(call->run, call->run->settings, &setup->shell.env, err) < 0)
        return 126;
    command_fill(&call->command, call->run->params, &argv);
    if (!call->has_command)
        program_words(call, call->run->settings, &setup->shell.env, reports, &argv);
    else if (!argv.count)
        add_prompt(&argv, &setup->shell.env, call);
    struct spawn how = {.argv = strvec_words(&argv),
                        .in = STDIO_INHERIT,
                        .out = STDIO_INHERIT,
                        .err = STDIO_INHERIT,
                        .dies_with_us = true};
    return setup_spawn(setup, how, pid, err);
}

/* A terminal that has joined a live attempt leaves that to the attempt. */
static void tear_down(struct setup *setup, struct optional exit_code)
{
    AUTO_FREE char *trouble =
        setup->call->begin.beside.is_set ? NULL : teardown_run(setup, exit_code, NULL);

    if (trouble)
        note("%s", trouble);
}

int terminal_layer(struct node_call *call)
{
    CLEANUP(foreground_close) struct foreground front;
    CLEANUP(setup_free) struct setup setup = {0};
    CLEANUP(shell_reports_close) struct shell_reports reports = {0};
    AUTO_ERROR err = {0};
    pid_t pid = 0;

    foreground_open(&front);
    if (node_must_stop(call))
        return 1;
    int code = setup_start(&setup, call, &front.loop,
                           (struct spawn){.out = STDERR_FILENO, .err = STDERR_FILENO}, &err);
    if (!code)
        code = setup_finish(&setup, setup.pid ? attend(&front, setup.pid, true) : 0, &err);
    if (!code)
        code = start_program(call, &setup, &reports, &pid, &err);
    if (code)
        return note("%s", err.message), tear_down(&setup, (struct optional){0}), code;
    code = status_to_exit_code(attend(&front, pid, !call->is_kept));
    AUTO_FREE char *remark = shell_reports_explain(&reports, pid, code);
    if (remark)
        note("%s", remark);
    tear_down(&setup, (struct optional){true, code});
    return code;
}

/* Unlike a KILL, this lets the scheduler's client give its nodes back. */
static void hang_up_with_parent(const void *context)
{
    (void)context;
    prctl(PR_SET_PDEATHSIG, SIGHUP);
}

int terminal_spawn(const char *const *argv, const struct strvec *env, struct error *err)
{
    CLEANUP(foreground_close) struct foreground front;

    foreground_open(&front);
    pid_t pid = spawn(&(struct spawn){.argv = argv,
                                      .env = env,
                                      .in = STDIO_INHERIT,
                                      .out = STDIO_INHERIT,
                                      .err = STDIO_INHERIT,
                                      .prepare = hang_up_with_parent},
                      err);
    return pid < 0 ? -1 : status_to_exit_code(attend(&front, pid, true));
}
