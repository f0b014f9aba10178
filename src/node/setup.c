#include "node/setup.h"

#include <errno.h>
#include <unistd.h>

#include "core/strict.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "os/signals.h"
#include "plugins/environment/kinds.h"
#include "plugins/environment/variables.h"

static void read_report(void *context)
{
    struct setup *setup = context;

    if (fd_read_some(setup->report_fd, &setup->report, 65536) == 0)
        fd_close(&setup->report_fd);
}

int setup_start(struct setup *setup, const struct node_call *call, struct loop *loop,
                struct spawn how, struct error *err)
{
    AUTO_FREE char *script = prelude_script(call->run);

    *setup = (struct setup){.call = call, .shell.cwd = xstrdup(call->run->cwd), .report_fd = -1};
    strvec_add_all(&setup->shell.env, strvec_words(&call->env));
    /* The ranks here may have missed, in the last attempt, what another node has saved since. */
    folder_look_afresh(call->run->cwd);
    if (call->begin.checkpoint)
        file_status(call->begin.checkpoint, &(struct stat){0});
    if (!file_is_folder(call->run->cwd))
        return error_set(err, "%s cannot see the folder %s", host_name(), call->run->cwd), 1;
    if (environment_enter(call->run, &setup->shell.env, err) < 0)
        return 1;
    if (!script)
        return 0;
    loop_read(loop, &setup->report_fd, read_report, setup);
    how.argv = WORDS("bash", "-c", script);
    how.pipes[3] = &setup->report_fd;
    how.lifeline = NULL;
    int code = setup_spawn(setup, how, &setup->pid, err);
    fd_set_nonblocking(setup->report_fd);
    return code;
}

int setup_finish(struct setup *setup, int status, struct error *err)
{
    AUTO_FREE char *step = NULL;
    bool had_steps = setup->pid;
    int code = status_to_exit_code(status);

    while (setup->report_fd >= 0 && fd_read_some(setup->report_fd, &setup->report, 65536) > 0) {
    }
    fd_close(&setup->report_fd);
    setup->pid = 0;
    if (!had_steps) {
        variables_from_settings(&setup->shell.env, setup->call->run);
    } else if (!prelude_read_report(&setup->report, &setup->shell, &step)) {
        AUTO_FREE char *advice = strict_explain(&(struct strbuf){0}, 0, code);
        error_set(err, "%.100s exited %d before the program started%s%s", step, code,
                  advice ? "; " : "", advice ? advice : "");
        return MAX(code, 1);
    }
    variables_after_setup(&setup->shell.env, setup->call->run);
    setup->has_finished = true;
    return 0;
}

int setup_spawn(const struct setup *setup, struct spawn how, pid_t *pid, struct error *err)
{
    how.env = &setup->shell.env;
    how.cwd = setup->shell.cwd;
    how.prepare = shell_state_apply;
    how.context = &setup->shell;
    pid_t child = spawn(&how, err);
    *pid = MAX(child, 0);
    return child > 0 ? 0 : errno == ENOENT ? 127 : 126;
}

void setup_free(struct setup *setup)
{
    if (setup->call)
        fd_close(&setup->report_fd);
    shell_state_free(&setup->shell);
    strbuf_free(&setup->report);
}
