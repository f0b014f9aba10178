#include "node/program.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "core/command.h"
#include "core/framework.h"
#include "core/shell_outline.h"
#include "core/strict.h"
#include "node/handlers.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/signals.h"
#include "plugins/environment/python_hook.h"
#include "plugins/environment/variables.h"
#include "plugins/environment/wandb_files.h"

/* A launcher that we do not know by name catches these too, and answers TERM by ending its own. */
static bool may_be_launcher(pid_t pid)
{
    const unsigned long long both = SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT);

    return (process_caught_signals(pid) & both) == both;
}

static bool is_among(const struct process_tree *tree, const struct process_info *process)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == process->pid && tree->members[i].started == process->started)
            return true;
    return false;
}

void program_report_warned(struct program *program, int number, size_t count)
{
    if (!count)
        return;
    node_tell(program->call, (struct message){.kind = MESSAGE_WARNED});
    log_note(program->ranks.log, 0, "time to save and leave: sent %s to %zu process%s",
             signal_name(number), count, count > 1 ? "es" : "");
}

void program_warn_handlers(struct program *program, int number, const char *relay)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    struct process_tree passed = {0};
    size_t warned = 0;
    bool under_launcher = number == SIGTERM && framework_of(program->call->run->settings);

    for (size_t i = 0; i < tree.count; i++) {
        const struct process_info *process = &tree.members[i];
        if (!is_among(&program->passed, process) && !process_tree_has(&passed, process->parent)) {
            bool saves = handler_saves(process, number) &&
                         !(under_launcher && may_be_launcher(process->pid));
            if (process->state == 'Z' || !(saves || text_equal(process->name, relay)) ||
                kill(process->pid, number) < 0)
                continue;
            warned++;
        }
        *APPEND(passed.members, passed.count) = *process;
    }
    process_tree_free(&program->passed);
    program->passed = passed;
    program_report_warned(program, number, warned);
}

bool program_has_handler(int number)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    for (size_t i = 0; number && i < tree.count; i++)
        if (handler_saves(&tree.members[i], number))
            return true;
    return false;
}

void program_signal(struct program *program, int number, bool only_traced)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    AUTO_PROCESS_TREE chosen = {0};

    /* All are chosen first, since the first signal changes what the tree looks like. */
    for (size_t i = 0; i < tree.count; i++) {
        const struct process_info *process = &tree.members[i];
        if (!handler_needs_spared(&tree, process, number)) {
            if (!only_traced || (process_tracer(process->pid) && !handler_saves(process, number)))
                *APPEND(chosen.members, chosen.count) = *process;
        } else if (number == SIGTERM) {
            *APPEND(program->spared.members, program->spared.count) = *process;
        }
    }
    for (size_t i = 0; i < chosen.count; i++)
        kill(chosen.members[i].pid, number);
}

void program_end_spared(const struct program *program)
{
    AUTO_PROCESS_TREE tree =
        program->spared.count ? process_tree_read(getpid(), NULL, 0) : (struct process_tree){0};

    for (size_t i = 0; i < tree.count; i++)
        if (is_among(&program->spared, &tree.members[i]) &&
            !handler_needs_spared(&tree, &tree.members[i], SIGTERM))
            kill(tree.members[i].pid, SIGTERM);
}

/* The shell opens the pipe by name when it has something to say, so no program inherits it. */
static char *open_reports(struct shell_reports *reports)
{
    if (!reports->ends[1] && pipe2(reports->ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return NULL;
    return xformat("/proc/%d/fd/%d", getpid(), reports->ends[1]);
}

char *shell_reports_explain(struct shell_reports *reports, pid_t pid, int exit_code)
{
    if (reports->ends[0])
        fd_read_some(reports->ends[0], &reports->text, 1 << 16);
    return strict_explain(&reports->text, pid, exit_code);
}

void shell_reports_close(struct shell_reports *reports)
{
    for (int i = 0; i < 2 && reports->ends[i]; i++)
        close(reports->ends[i]);
    strbuf_free(&reports->text);
}

void program_words(const struct node_call *call, const json_t *settings, const struct strvec *env,
                   struct shell_reports *reports, struct strvec *argv)
{
    const struct assignment *run = call->run;
    AUTO_FREE char *file = wandb_json_path(run, settings);
    struct command_extras extras = {run->folder, call->begin.checkpoint, call->begin.hook_resumes,
                                    file, env};
    bool is_string = spec_run_text(settings);
    AUTO_FREE char *path = is_string ? open_reports(reports) : NULL;

    attempt_command_words(settings, run->params, &extras, argv);
    python_hook_keep(argv, env);
    if (spec_strict(run->settings))
        strict_command(argv, is_string, path);
    if (is_string && env_get(env, PRELUDE_VARIABLES)) {
        char **script = &argv->items[shell_call_find(argv, NULL)];
        string_replace(script, xformat(PRELUDE_TAKE_VARIABLES "%s", *script));
    }
}

/* A file and not a pipe, so that nobody has to feed a rank that reads slowly or never. */
int program_open_input(const struct assignment *run, struct error *err)
{
    AUTO_FREE char *path = path_join(run->records, RUN_STDIN);
    const json_t *lines = spec_stdin(run->settings);
    AUTO_STRBUF text = {0};

    if (!lines)
        return STDIO_NULL;
    for (size_t i = 0; i < json_array_size(lines); i++)
        strbuf_format(&text, "%s\n", json_text_at(lines, i));
    if (file_publish(path, &text, 0600, DISPOSABLE, err) < 0)
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

static int start_rank(struct program *program, const struct start *start, long local_rank,
                      const struct strvec *argv, struct error *err)
{
    struct spawn how = ranks_process(&program->ranks, local_rank);
    struct setup own = program->setup;
    AUTO_STRVEC env = {0};
    cpu_set_t cpus;

    if ((how.in = program_open_input(program->call->run, err)) < 0)
        return 1;
    AUTO_CLOSE opened = how.in == STDIO_NULL ? -1 : how.in;
    how.argv = strvec_words(argv);
    strvec_add_all(&env, strvec_words(&own.shell.env));
    variables_for_rank(&env, program->call->run, start, program->call->node, local_rank);
    bindings_enter(&program->bindings, local_rank, &env, &cpus);
    own.shell.env = env;
    int code = setup_spawn(&own, how, &program->ranks.items[local_rank].pid, err);
    bindings_leave(&program->bindings, local_rank, &cpus);
    return code;
}

int program_start_command(struct program *program, const struct start *start,
                          const json_t *settings, long count, struct error *err)
{
    const struct node_call *call = program->call;
    AUTO_STRVEC argv = {0};
    int code = 0;

    if (wandb_files_offer(call->run, settings, &program->setup.shell.env, err) < 0)
        return 126;
    program_words(call, settings, &program->setup.shell.env, &program->reports, &argv);
    const char *pinned = variables_pinned_rank(&program->setup.shell.env, &call->run->shape);
    if (pinned && count == program->ranks.count)
        log_note(program->ranks.log, 0,
                 "you have set %s, so it is the same for every rank; unset it to number them",
                 pinned);
    for (long i = 0; i < count && !code; i++)
        code = start_rank(program, start, i, &argv, err);
    return code;
}

static struct parallelism prepare_command(struct setup *setup)
{
    const struct node_call *call = setup->call;
    const struct assignment *run = call->run;
    struct parallelism found = {0};
    AUTO_STRVEC argv = {0};

    /* Nothing depends on it for a lone process with one CPU or the whole machine. */
    if (!call->has_command && (platform_of(run->settings)->is_cluster || run->shape.distributed ||
                               run->shape.cpus_per_rank > 1)) {
        run_command_words(run->settings, run->params, &argv);
        found = parallelism_of(&argv, setup->shell.cwd, &setup->shell.env);
    }
    variables_for_command(&setup->shell.env, run, &call->begin, found.workers);
    return found;
}

static int start_command(struct program *program, const struct start *start, struct error *err)
{
    return program_start_command(program, start, program->call->run->settings, program->ranks.count,
                                 err);
}

static bool warn_command(struct program *program, int number)
{
    program_warn_handlers(program, number, NULL);
    return true;
}

static void terminate_command(struct program *program)
{
    program_signal(program, SIGTERM, false);
}

const struct program_kind command_program = {prepare_command, start_command, warn_command,
                                             terminate_command};
