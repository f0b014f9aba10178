#include "node/script.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "core/command.h"
#include "core/script.h"
#include "node/program.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "plugins/environment/trainer.h"
#include "store/output_files.h"

int script_write_program(const char *folder, const char *name, const char *text, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_STRBUF content = {0};

    strbuf_add_text(&content, text);
    return folder_make(folder, err) < 0 ? -1 : file_publish(path, &content, 0700, DISPOSABLE, err);
}

static int prepare(const struct node_call *call, struct strvec *argv, struct strvec *env,
                   struct error *err)
{
    const struct assignment *run = call->run;
    const json_t *script = spec_script(run->settings);
    const char *name = json_get_text(script, "name");
    AUTO_FREE char *folder = path_join(run->records, RUN_SCRIPT);
    AUTO_STRVEC typed = {0};

    run_command_words(run->settings, run->params, &typed);
    script_interpreter(script, argv);
    strvec_add_owned(argv, path_join(folder, name));
    env_set(env, "STINT_SCRIPT", argv->items[argv->count - 1]);
    strvec_add_all(argv, strvec_words(&typed) + 1);
    if (script_platform(script)->scripts->prepare(env, run, call->begin.attempt, err) < 0)
        return -1;
    return script_write_program(folder, name, json_get_text(script, "text"), err);
}

static json_t *pattern_values(const struct script_format *format, const struct strvec *env)
{
    json_t *values = json_object();

    for (size_t i = 0; format->patterns[i][0]; i++)
        json_set_text(values, format->patterns[i][0], env_get(env, format->patterns[i][1]));
    return values;
}

/* Its --output and --error become copies of the log. Returns its --input, or STDIO_NULL. */
static int open_streams(const struct node_call *call, const struct strvec *env, struct ranks *ranks)
{
    const json_t *script = spec_script(call->run->settings);
    const char *named = json_get_text(script, "input");
    AUTO_JSON *values = pattern_values(script_platform(script)->scripts, env);
    AUTO_FREE char *input = named ? output_file_path(call->run, named, values) : NULL;
    AUTO_STRVEC problems = {0};
    /* A later attempt never wipes out an earlier one's output. */
    bool afresh = call->begin.attempt == 1 && !ranks->has_copies &&
                  !text_after(json_get_text_or(script, "open_mode", ""), "a");

    fd_close(&ranks->copies[LOG_OUT]);
    fd_close(&ranks->copies[LOG_ERR]);
    ranks->shares_pipe = output_files_open(call->run, values, afresh, ranks->copies, &problems);
    ranks->has_copies = true;
    for (size_t i = 0; i < problems.count; i++)
        log_note(ranks->log, 0, "%s", problems.items[i]);
    int in = input ? file_open(input, O_RDONLY, 0) : STDIO_NULL;
    if (in < 0)
        log_note(ranks->log, 0, "cannot read %s, so the input is empty", input);
    return MAX(in, STDIO_NULL);
}

static int start_script(struct program *program, const struct start *start, struct error *err)
{
    struct strvec *env = &program->setup.shell.env;
    pid_t *pid = &program->ranks.items[0].pid;
    AUTO_STRVEC argv = {0};

    if (!start->trial)
        trainer_hook_variables(env, program->call->run);
    if (prepare(program->call, &argv, env, err) < 0)
        return 1;
    int in = open_streams(program->call, env, &program->ranks);
    if (in == STDIO_NULL && (in = program_open_input(program->call->run, err)) < 0)
        return 1;
    AUTO_CLOSE opened = in == STDIO_NULL ? -1 : in;
    struct spawn how = ranks_process(&program->ranks, 0);
    how.argv = strvec_words(&argv);
    how.in = in;
    int code = setup_spawn(&program->setup, how, pid, err);
    if (!code)
        node_tell_fact(program->call, "session", json_integer(*pid));
    return code;
}

static const struct platform *platform_of_script(const struct program *program)
{
    return script_platform(spec_script(program->call->run->settings));
}

/* Is a launcher of the script's steps there, with that id unless it is 0? */
static bool has_step(const struct program *program, const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->count; i++)
        if ((!pid || tree->members[i].pid == pid) &&
            text_equal(tree->members[i].name, platform_of_script(program)->launcher.name))
            return true;
    return false;
}

static bool scheduler_signals_steps(const struct program *program)
{
    const struct script_format *format = platform_of(program->call->run->settings)->scripts;

    return format && format->signal_steps;
}

/* For a background call, whose answer stays empty if the scheduler has not taken the signal. */
static void signal_steps(const struct program *program, int number, struct strbuf *answer)
{
    if (platform_of_script(program)->scripts->signal_steps(program->call->begin.job_id, number))
        strbuf_add_char(answer, 1);
}

static int warning_of(const struct program *program)
{
    return settings_warning_signal(program->call->run->settings);
}

static void warn_steps(void *program, struct strbuf *answer)
{
    signal_steps(program, warning_of(program), answer);
}

static void after_warning_steps(void *context)
{
    struct program *program = context;

    program_report_warned(program, warning_of(program), program->background.answer.length);
}

/* Its own --signal goes where the scheduler would have sent it, once. */
static bool warn_script(struct program *program, int number)
{
    const json_t *settings = program->call->run->settings;
    const char *target = json_get_text(spec_script(settings), "signal");
    pid_t script = program->ranks.items[0].pid;

    if (!target) {
        program_warn_handlers(program, number, platform_of_script(program)->launcher.name);
        return true;
    }
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    if (text_equal(target, "batch")) {
        program_report_warned(program, number, script > 0 && kill(script, number) == 0);
    } else if (!scheduler_signals_steps(program)) {
        for (size_t i = 0; i < tree.count; i++)
            if (has_step(program, &tree, tree.members[i].parent))
                kill(tree.members[i].pid, number);
        program_report_warned(program, number, has_step(program, &tree, 0));
    } else if (has_step(program, &tree, 0)) {
        program->background.work = warn_steps;
        program->background.done = after_warning_steps;
        background_call_start(&program->background);
    }
    return false;
}

static void terminate_steps(void *program, struct strbuf *answer)
{
    signal_steps(program, SIGTERM, answer);
}

/* Once the steps have had their TERM, their launcher is spared: it would kill them on its own. */
static void terminate_rest(void *context)
{
    const struct program *program = context;
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    for (size_t i = 0; i < tree.count; i++)
        if (!program->background.answer.length || !has_step(program, &tree, tree.members[i].pid))
            kill(tree.members[i].pid, SIGTERM);
}

static void terminate_script(struct program *program)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    program->background.work = terminate_steps;
    program->background.done = terminate_rest;
    if (scheduler_signals_steps(program) && has_step(program, &tree, 0))
        background_call_start(&program->background);
    else
        program_signal(program, SIGTERM, false);
}

int script_layer(struct node_call *call)
{
    static const struct program_kind script = {NULL, start_script, warn_script, terminate_script};

    call->program = spec_script(call->run->settings) ? &script : &command_program;
    return node_next_layer(call);
}
