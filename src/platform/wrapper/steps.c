#include "platform/wrapper/steps.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "core/platform.h"
#include "core/state.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "platform/wrapper/wrapper.h"

enum {
    TASK_SUCCESS = 98,
    PING_SECONDS = 15
};

static const struct platform *own_platform(void)
{
    return platform_named(env_own(JOB_PLATFORM));
}

static pid_t spawn_on(const char *host, struct spawn how, struct error *err)
{
    AUTO_FREE char *token = unique_token(16);
    AUTO_FREE char *path = job_start_path(env_own(JOB_FOLDER) ?: ".", token);
    AUTO_STRVEC argv = {0};

    if (wrapper_write_start(path, how.argv, how.env, 0, err) < 0)
        return -1;
    const char *const *task = WORDS(own_program(), TASK_ROLE, path);
    if (text_equal(host, env_own(JOB_HOST)))
        strvec_add_all(&argv, task);
    else
        own_platform()->wrapping->remote_words(host, task, &argv);
    how.argv = strvec_words(&argv);
    return spawn(&how, err);
}

/* qrsh exits 0 when its connection breaks, so success travels as another status. */
static int swap_success(int code)
{
    return code == 0 ? TASK_SUCCESS : code == TASK_SUCCESS ? 0 : code;
}

int task_main(const char *path)
{
    return swap_success(wrapper_main(path));
}

static pid_t copy_input(int *inputs, size_t count)
{
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (struct strbuf got = {0}; fd_read_some(STDIN_FILENO, &got, BUFSIZ) > 0; got.length = 0)
            for (size_t i = 0; i < count; i++)
                fd_write_all(inputs[i], got.data, got.length);
        _exit(0);
    }
    for (size_t i = 0; i < count; i++)
        fd_close(&inputs[i]);
    return pid;
}

/* Neither a remote shell nor the job ends when a node falls silent. */
static bool has_lost_node(const char *hosts)
{
    return own_platform()->node_is_lost(hosts, false) &&
           !own_platform()->node_is_lost(env_own(JOB_HOST), false);
}

int step_main(const char *list, const char *const *command)
{
    AUTO_STRVEC hosts = {0};
    AUTO_STRVEC env = {0};
    AUTO_ERROR err = {0};
    /* Where all get TERM, the tasks have yet to tell how they have ended. */
    bool is_for_command = own_platform()->wrapping->term_reach == TERM_FOR_COMMAND;
    AUTO_CLOSE children = signals_open((const int[]){SIGCHLD, is_for_command ? 0 : SIGTERM, 0});
    int status = 0;

    env_inherit(&env);
    strvec_split(&hosts, list, ',');
    AUTO_FREE int *inputs = xcalloc(hosts.count + 1, sizeof *inputs);
    for (size_t i = 0; i < hosts.count; i++) {
        struct spawn how = {command,
                            &env,
                            .out = STDIO_INHERIT,
                            .err = STDIO_INHERIT,
                            .dies_with_us = true,
                            .pipes = {&inputs[i]}};
        if (spawn_on(hosts.items[i], how, &err) < 0)
            return note("%s", err.message), EXIT_OWN_FAILURE;
    }
    pid_t copier = copy_input(inputs, hosts.count);
    for (size_t left = hosts.count, misses = 0; left;) {
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid > 0 && pid != copier && swap_success(status_to_exit_code(status)))
            return swap_success(status_to_exit_code(status));
        left -= pid > 0 && pid != copier;
        if (pid <= 0 && !signals_wait(children, PING_SECONDS))
            misses = has_lost_node(list) ? misses + 1 : 0;
        if (misses > 1)
            return note("a node of %s does not answer", list), EXIT_OWN_FAILURE;
    }
    return 0;
}
