#include "client/cli/panes.h"

#include <unistd.h>

#include "core/settings.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"

int panes_check(const struct plan *plan, struct error *err)
{
    const struct stage *last = plan_stage_of(plan, plan->run_count);

    if (!spec_tmux(last->settings))
        return 0;
    AUTO_FREE char *program = path_find_program("tmux");
    if (!program)
        return error_usage(err, "--tmux needs tmux, which is not on PATH; "
                                "'stint logs -f --node N' follows one node");
    if (ranges_size(&last->runs) != 1)
        return error_usage(err, "--tmux shows the nodes of one run, not a sweep");
    return 0;
}

void panes_open(const struct store *store, const struct plan *plan, bool enter)
{
    const json_t *settings = plan_stage_of(plan, plan->run_count)->settings;
    struct shape shape = settings_shape(settings);
    AUTO_FREE char *session = xformat("stint-%ld", plan->id);
    AUTO_STRVEC argv = {0};
    AUTO_RESULT result = {0};
    AUTO_ERROR err = {0};

    if (!spec_tmux(settings))
        return;
    strvec_add(&argv, "tmux");
    for (long i = 0; i < shape.own_nodes; i++) {
        strvec_add_all(&argv, i ? WORDS(";", "split-window", "-t", session)
                                : WORDS("new-session", "-d", "-s", session));
        /* A server that is already running has an environment of its own. */
        strvec_add(&argv, "env");
        strvec_format(&argv, "STINT_HOME=%s", store->home);
        EACH_PLATFORM (platform)
            for (const char *const *name = platform->variables.site; name && *name; name++)
                if (env_own(*name))
                    strvec_format(&argv, "%s=%s", *name, env_own(*name));
        strvec_add_all(&argv, WORDS(own_program(), "logs", "--follow"));
        strvec_format(&argv, "--node=%ld", shape.first_node + i);
        strvec_format(&argv, "%ld.%ld", plan->id, plan->run_count);
        strvec_add_all(&argv, WORDS(";", "set-option", "-w", "-t", session, "remain-on-exit", "on",
                                    ";", "select-layout", "-t", session, "tiled"));
    }
    struct command tmux = {.argv = strvec_words(&argv), .timeout = 30};
    if (command_run(&tmux, &result, &err) < 0) {
        note("the run goes on without panes: %s", err.message);
    } else if (enter && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
        struct spawn attach = {.in = STDIO_INHERIT, .out = STDIO_INHERIT, .err = STDIO_INHERIT};
        attach.argv =
            WORDS("tmux", env_own("TMUX") ? "switch-client" : "attach-session", "-t", session);
        pid_t pid = spawn(&attach, NULL);
        if (pid > 0)
            wait_for_child(pid);
    } else {
        note("the nodes' panes: tmux attach -t %s", session);
    }
}
