#include "node/script_launch.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "model/command.h"
#include "model/script.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process_tree.h"
#include "os/publish.h"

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

static void set_each(struct strvec *env, const char *const *names, const char *value)
{
    for (; *names; names++)
        env_set(env, *names, value);
}

/* Of --export=ALL,NAME=VALUE. */
static void export_assignments(const char *list, struct strvec *env)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, list, ',');
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        const char *name = strsep(&value, "=");
        if (value)
            env_set(env, name, value);
    }
}

/* The ids are numbers, since scripts compute ports from them, but too large to name a real job. */
static void imitate_job(const struct node_call *call, struct strvec *env)
{
    const struct assignment *run = call->run;
    const json_t *script = settings_script(run->settings);
    AUTO_FREE char *job = xformat("9%03ld%07ld", run->plan->id, run->index);
    AUTO_FREE char *array = xformat("9%03ld%07d", run->plan->id, 0);
    AUTO_FREE char *tasks = xformat("%ld", json_get_long(script, "tasks_per_node"));
    long restarts = call->begin.attempt - 1;

    env_remove(env, WORDS("SLURM_*"), WORDS("SLURM_CONF", ARRAY_PARAMETER));
    set_each(env, WORDS("SLURM_JOB_ID", "SLURM_JOBID"), job);
    set_each(env, WORDS("SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURMD_NODENAME"), host_name());
    set_each(env, WORDS("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), "1");
    set_each(env, WORDS("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE"), tasks);
    set_each(env, WORDS("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"), "0");
    env_set(env, "SLURM_JOB_NAME", json_get_text(run->settings, "job_name"));
    if (json_object_get(script, "array"))
        env_set(env, "SLURM_ARRAY_JOB_ID", array);
    AUTO_FREE char *cpus =
        xformat("%ld", json_get_long(script, "tasks_per_node") * MAX(run->shape.cpus_per_rank, 1));
    set_each(env, WORDS("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"), cpus);
    export_assignments(json_get_text_or(script, "export", ""), env);
    if (run->shape.cpus_per_rank)
        env_set_number(env, "SLURM_CPUS_PER_TASK", run->shape.cpus_per_rank);
    if (restarts)
        env_set_number(env, "SLURM_RESTART_COUNT", restarts);
}

/* A resumed part of an array must divide the work as the whole did. */
static void restore_array(const json_t *array, struct strvec *env)
{
    AUTO_FREE char *job = xstrdup(env_get(env, "SLURM_JOB_ID"));

    env_set_number(env, "SLURM_ARRAY_TASK_COUNT", json_get_long(array, "count"));
    env_set_number(env, "SLURM_ARRAY_TASK_MIN", json_get_long(array, "min"));
    env_set_number(env, "SLURM_ARRAY_TASK_MAX", json_get_long(array, "max"));
    env_set_number(env, "SLURM_ARRAY_TASK_STEP", json_get_long(array, "step"));
    if (!env_get(env, "SLURM_ARRAY_JOB_ID"))
        env_set(env, "SLURM_ARRAY_JOB_ID", job);
}

int script_launch_prepare(const struct node_call *call, struct strvec *argv, struct strvec *env,
                          struct error *err)
{
    const struct assignment *run = call->run;
    const json_t *script = settings_script(run->settings);
    const char *name = json_get_text(script, "name");
    AUTO_FREE char *folder = path_join(run->records, "script");
    AUTO_FREE char *submit_dir = plan_submit_folder(run->plan);
    AUTO_STRVEC typed = {0};

    run_command_words(run->settings, run->params, &typed);
    script_interpreter(script, argv);
    strvec_add_owned(argv, path_join(folder, name));
    env_set(env, "STINT_SCRIPT", argv->items[argv->count - 1]);
    strvec_add_all(argv, strvec_words(&typed) + 1);
    if (!settings_on_slurm(run->settings)) {
        imitate_job(call, env);
        if (add_stand_ins(run, env, err) < 0)
            return -1;
    }
    if (json_object_get(script, "array"))
        restore_array(json_object_get(script, "array"), env);
    env_set(env, "SLURM_SUBMIT_DIR", submit_dir);
    return write_program(folder, name, json_get_text(script, "text"), err);
}

static char *stream_path(const struct assignment *run, const struct strvec *env, const char *key)
{
    static const char *const sources[][2] = {
        {"j", "SLURM_JOB_ID"},
        {"J", "SLURM_JOB_ID"},
        {"A", "SLURM_JOB_ID"},
        {"x", "SLURM_JOB_NAME"},
        {"A", "SLURM_ARRAY_JOB_ID"},
        {"a", ARRAY_PARAMETER},
        {"u", "USER"},
        {"u", "SLURM_JOB_USER"},
        {"r", "SLURM_RESTART_COUNT"},
        {"N", "SLURMD_NODENAME"},
    };
    const char *pattern = json_get_text(settings_script(run->settings), key);
    AUTO_JSON *values =
        json_pack("{ssssssssss}", "a", "4294967294", "s", "batch", "n", "0", "t", "0", "r", "0");

    if (!pattern)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_set_text(values, sources[i][0], env_get(env, sources[i][1]));
    AUTO_FREE char *filled = script_fill_pattern(pattern, values);
    return path_join(run->cwd, filled);
}

static int open_copy(const char *path, bool truncate, struct log_writer *log)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_ERROR err = {0};

    folder_make(folder, NULL);
    int fd = file_open(path, O_WRONLY | O_CREAT | O_APPEND | (truncate ? O_TRUNC : 0), 0666);
    if (fd < 0) {
        error_errno(&err, "cannot write %s", path);
        log_note(log, 0, "%s; the output is only in this log", err.message);
    }
    return fd;
}

int script_open_streams(const struct node_call *call, const struct strvec *env, struct ranks *ranks)
{
    const json_t *script = settings_script(call->run->settings);
    AUTO_FREE char *output = stream_path(call->run, env, "output");
    AUTO_FREE char *error = stream_path(call->run, env, "error");
    AUTO_FREE char *input = stream_path(call->run, env, "input");
    /* A later attempt never wipes out an earlier one's output. */
    bool truncate = call->begin.attempt == 1 && !ranks->has_copies &&
                    !text_after(json_get_text_or(script, "open_mode", ""), "a");

    for (int stream = 0; stream < 2; stream++) {
        const char *path = stream == LOG_ERR && error ? error : output;
        if (ranks->has_copies)
            fd_close(&ranks->copies[stream]);
        ranks->copies[stream] = path ? open_copy(path, truncate, ranks->log) : -1;
    }
    ranks->has_copies = true;
    ranks->shares_pipe = output && (!error || text_equal(error, output));
    int in = input ? file_open(input, O_RDONLY, 0) : STDIO_NULL;
    if (in < 0)
        log_note(ranks->log, 0, "cannot read %s, so the input is empty", input);
    return MAX(in, STDIO_NULL);
}

static bool is_srun(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->count; i++)
        if (tree->members[i].pid == pid)
            return text_equal(tree->members[i].name, "srun");
    return false;
}

/* False if the script has no step running. */
static bool signal_steps(const struct node_call *call, const struct process_tree *tree, int number)
{
    bool on_slurm = settings_on_slurm(call->run->settings);
    AUTO_FREE char *option = xformat("--signal=%d", number);
    const char *const *argv = WORDS("scancel", option, call->begin.job_id);
    AUTO_RESULT result = {0};
    bool has_step = false;

    for (size_t i = 0; i < tree->count; i++) {
        const struct process_info *member = &tree->members[i];
        has_step = has_step || text_equal(member->name, "srun");
        if (!on_slurm && is_srun(tree, member->parent))
            kill(member->pid, number);
    }
    return has_step &&
           (!on_slurm || command_run(&(struct command){.argv = argv, .timeout = SCANCEL_TIMEOUT},
                                     &result, NULL) == 0);
}

bool script_send_signal(const struct node_call *call, pid_t script, int signal_number)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);

    if (text_equal(json_get_text(settings_script(call->run->settings), "signal"), "batch"))
        return script > 0 && kill(script, signal_number) == 0;
    return signal_steps(call, &tree, signal_number);
}

void script_terminate(const struct node_call *call)
{
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), NULL, 0);
    bool spares_srun = settings_on_slurm(call->run->settings) && signal_steps(call, &tree, SIGTERM);

    for (size_t i = 0; i < tree.count; i++)
        if (!spares_srun || !text_equal(tree.members[i].name, "srun"))
            kill(tree.members[i].pid, SIGTERM);
}
