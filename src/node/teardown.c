#include "node/teardown.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "plugins/environment/variables.h"

static const double look_again = 0.02;

/* Every line runs, and the first failure gives the status. The job's TERM is for the program. */
static char *script_of(const json_t *settings, bool setup_finished)
{
    const json_t *lines = spec_teardown(settings);
    struct strbuf script = {0};

    strbuf_add_text(&script, "trap '' TERM; stint_failed=; " PRELUDE_TAKE_VARIABLES "\n"
                             "trap ': \"${stint_failed:=$?}\"' ERR\n");
    if (spec_strict(settings))
        strbuf_add_text(&script, "set -o pipefail\n");
    /* So that rm -r "$work/" does not run where setup failed before it had set $work. */
    if (!setup_finished)
        strbuf_add_text(&script, "set -u\n");
    for (size_t i = 0; i < json_array_size(lines); i++)
        prelude_add_line(&script, settings, json_text_at(lines, i));
    strbuf_add_text(&script, "exit ${stint_failed:-0}");
    return strbuf_take(&script);
}

static bool copy_output(int fd, struct log_writer *log, double patience)
{
    AUTO_STRBUF text = {0};

    if (fd < 0) {
        clock_sleep(patience);
        return false;
    }
    if (!fd_await(fd, patience) || fd_read_some(fd, &text, 1 << 16) <= 0)
        return false;
    log_write(log, 0, LOG_ERR, text.data, text.length);
    return true;
}

/* -1 if it had to be killed. The agent's loop stands still, so that no stop cuts this short. */
static int attend(pid_t pid, int output, struct log_writer *log, double until)
{
    int status = 0;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (clock_steady() > until) {
            kill(-pid, SIGKILL);
            return -1;
        }
        copy_output(output, log, look_again);
    }
    while (clock_steady() < until && copy_output(output, log, 0)) {
    }
    return status_to_exit_code(status);
}

char *teardown_run(struct setup *setup, struct optional exit_code, struct log_writer *log)
{
    const struct assignment *run = setup->call ? setup->call->run : NULL;
    const json_t *lines = run ? spec_teardown(run->settings) : NULL;
    AUTO_ERROR err = {0};
    int ends[2] = {-1, STDIO_INHERIT};
    pid_t pid;

    if (!run || !json_array_size(lines))
        return NULL;
    if (log && pipe2(ends, O_CLOEXEC) < 0)
        return xformat("teardown could not start on %s: %m", host_name());
    AUTO_CLOSE reader = ends[0];
    AUTO_CLOSE writer = ends[1];
    AUTO_FREE char *script = script_of(run->settings, setup->has_finished);
    double limit = settings_teardown_time(run->settings);
    if (!setup->has_finished)
        variables_from_settings(&setup->shell.env, run);
    if (exit_code.is_set)
        env_set_number(&setup->shell.env, "STINT_EXIT_CODE", exit_code.value);
    struct spawn how = {.argv = WORDS("bash", "-c", script),
                        .out = log ? writer : STDERR_FILENO,
                        .err = ends[1],
                        .new_session = true,
                        .dies_with_us = true};
    if (setup_spawn(setup, how, &pid, &err))
        return xformat("teardown could not start on %s: %s", host_name(), err.message);
    int code = attend(pid, reader, log, clock_steady() + limit);
    AUTO_FREE char *length = duration_format(limit);
    if (code < 0)
        return xformat("teardown was killed on %s after %s (teardown_time)", host_name(), length);
    return code ? xformat("teardown exited %d on %s", code, host_name()) : NULL;
}
