#include "node/script.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "environment/slurm_variables.h"
#include "environment/trainer.h"
#include "model/command.h"
#include "model/script.h"
#include "node/program.h"
#include "node/sbatch_stand_in.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "store/output_files.h"

extern const char asset_without_slurm_sh[];

enum {
    SCANCEL_TIMEOUT = 10
};

static int write_program(const char *folder, const char *name, const char *text, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_STRBUF content = {0};

    strbuf_add_text(&content, text);
    return folder_make(folder, err) < 0 ? -1 : file_publish(path, &content, 0700, DISPOSABLE, err);
}

static int add_stand_ins(const struct assignment *run, struct strvec *env, struct error *err)
{
    AUTO_FREE char *folder = path_join(run->records, "without-slurm");
    const char *path = env_get(env, "PATH");
    AUTO_FREE char *search = xformat("%s:%s", folder, path ? path : "/usr/bin:/bin");

    env_set(env, "PATH", search);
    for (const char *const *name = WORDS("srun", "scontrol", "scancel", "sbatch"); *name; name++)
        if (write_program(folder, *name, asset_without_slurm_sh, err) < 0)
            return -1;
    return 0;
}

static int prepare(const struct node_call *call, struct strvec *argv, struct strvec *env,
                   struct error *err)
{
    const struct assignment *run = call->run;
    const json_t *script = spec_script(run->settings);
    const char *name = json_get_text(script, "name");
    AUTO_FREE char *folder = path_join(run->records, "script");
    AUTO_STRVEC typed = {0};

    run_command_words(run->settings, run->params, &typed);
    script_interpreter(script, argv);
    strvec_add_owned(argv, path_join(folder, name));
    env_set(env, "STINT_SCRIPT", argv->items[argv->count - 1]);
    strvec_add_all(argv, strvec_words(&typed) + 1);
    slurm_variables_for_script(env, run, call->begin.attempt);
    if (json_get_text(script, "submit_dir"))
        env_set(env, "SLURM_SUBMIT_DIR", json_get_text(script, "submit_dir"));
    if (settings_on_slurm(run->settings))
        sbatch_stand_in_enable(env, run);
    else if (add_stand_ins(run, env, err) < 0)
        return -1;
    return write_program(folder, name, json_get_text(script, "text"), err);
}

static json_t *pattern_values(const struct strvec *env)
{
    static const char *const sources[][2] = {
        {"j", "SLURM_JOB_ID"},       {"A", "SLURM_JOB_ID"},        {"x", "SLURM_JOB_NAME"},
        {"A", "SLURM_ARRAY_JOB_ID"}, {"a", ARRAY_PARAMETER},       {"u", "USER"},
        {"u", "SLURM_JOB_USER"},     {"r", "SLURM_RESTART_COUNT"}, {"N", "SLURMD_NODENAME"},
    };
    json_t *values = json_object();

    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_set_text(values, sources[i][0], env_get(env, sources[i][1]));
    return values;
}

/* Its --output and --error become copies of the log. Returns its --input, or STDIO_NULL. */
static int open_streams(const struct node_call *call, const struct strvec *env, struct ranks *ranks)
{
    const json_t *script = spec_script(call->run->settings);
    const char *named = json_get_text(script, "input");
    AUTO_JSON *values = pattern_values(env);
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
    AUTO_CLOSE opened = in == STDIO_NULL ? -1 : in;
    struct spawn how = ranks_process(&program->ranks, 0);
    how.argv = strvec_words(&argv);
    how.in = in;
    int code = setup_spawn(&program->setup, how, pid, err);
    if (!code)
        node_tell_fact(program->call, "session", json_integer(*pid));
    return code;
}

static bool is_srun(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == pid)
            return text_equal(tree->members[i].name, "srun");
    return false;
}

static bool has_step(const struct process_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        if (text_equal(tree->members[i].name, "srun"))
            return true;
    return false;
}

/* For an errand, whose answer stays empty if Slurm has not taken the signal. */
static void signal_steps(const struct program *program, int number, struct strbuf *answer)
{
    AUTO_FREE char *option = xformat("--signal=%d", number);
    struct command command = {.argv = WORDS("scancel", option, program->call->begin.job_id),
                              .timeout = SCANCEL_TIMEOUT};
    AUTO_RESULT result = {0};

    if (command_run(&command, &result, NULL) == 0)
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

    program_report_warned(program, warning_of(program), program->errand.answer.length);
}

/* Its own --signal goes where sbatch would have sent it, once. */
static bool warn_script(struct program *program, int number)
{
    const json_t *settings = program->call->run->settings;
    const char *target = json_get_text(spec_script(settings), "signal");
    pid_t script = program->ranks.items[0].pid;

    if (!target) {
        program_warn_handlers(program, number, "srun");
        return true;
    }
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    if (text_equal(target, "batch")) {
        program_report_warned(program, number, script > 0 && kill(script, number) == 0);
    } else if (!settings_on_slurm(settings)) {
        for (size_t i = 0; i < tree.count; i++)
            if (is_srun(&tree, tree.members[i].parent))
                kill(tree.members[i].pid, number);
        program_report_warned(program, number, has_step(&tree));
    } else if (has_step(&tree)) {
        program->errand.work = warn_steps;
        program->errand.done = after_warning_steps;
        errand_start(&program->errand);
    }
    return false;
}

static void terminate_steps(void *program, struct strbuf *answer)
{
    signal_steps(program, SIGTERM, answer);
}

/* Once the steps have had their TERM, srun is spared: it would answer its own by killing them. */
static void terminate_rest(void *context)
{
    const struct program *program = context;
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    for (size_t i = 0; i < tree.count; i++)
        if (!program->errand.answer.length || !text_equal(tree.members[i].name, "srun"))
            kill(tree.members[i].pid, SIGTERM);
}

static void terminate_script(struct program *program)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    program->errand.work = terminate_steps;
    program->errand.done = terminate_rest;
    if (settings_on_slurm(program->call->run->settings) && has_step(&tree))
        errand_start(&program->errand);
    else
        program_signal(program, SIGTERM, false);
}

int script_layer(struct node_call *call)
{
    static const struct program_kind script = {NULL, start_script, warn_script, terminate_script};

    call->program = spec_script(call->run->settings) ? &script : &command_program;
    return node_next_layer(call);
}
