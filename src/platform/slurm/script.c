#include "platform/slurm/script.h"

#include <string.h>

#include "base/text.h"
#include "config/value.h"
#include "core/script.h"
#include "node/script.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "platform/slurm/own_sbatch.h"
#include "platform/slurm/sbatch_stand_in.h"
#include "platform/slurm/script_header.h"
#include "platform/slurm/variables.h"

extern const char asset_without_slurm_sh[];

enum {
    LONGEST_LEAD = 65535,
    USUAL_LEAD = 60,
    SCANCEL_TIMEOUT = 10
};

struct reading {
    struct layer *task;
    json_t *script;
    long tasks;
};

/* "[R][B]:SIGNAL[@SECONDS]" */
static int read_signal(struct reading *reading, const struct directive *directive,
                       struct error *err)
{
    const char *value = directive->value;
    size_t prefix = strchr(value, ':') ? strcspn(value, ":") + 1 : 0;
    AUTO_FREE char *name = xstrndup(value + prefix, strcspn(value + prefix, "@"));
    const char *at = strchr(value, '@');
    long lead = USUAL_LEAD;

    if (!signal_parse(name) || (at && (!number_parse(at + 1, &lead) || lead > LONGEST_LEAD)))
        return directive_refuse(directive, "is not a signal such as B:USR1@120", err);
    AUTO_FREE char *seconds = xformat("%lds", lead);
    script_set(reading->task, KEY(warn), json_text(seconds), directive);
    script_set(reading->task, KEY(warn_signal), json_text(name), directive);
    json_set_text(reading->script, "signal", strcspn(value, "Bb") < prefix ? "batch" : "steps");
    return 0;
}

/* A value in a form that only sbatch knows, such as --nodes=2-4, still hides the profile's. */
static int read_setting(struct reading *reading, const struct directive *directive,
                        const struct setting *setting, bool is_same, struct error *err)
{
    AUTO_NODE *node =
        node_new(NODE_TEXT, directive->value ? directive->value : "true", directive->where);
    bool is_strict = setting->type == VALUE_SIZE || text_equal(setting->name, KEY(cpus_per_task)) ||
                     (setting->type == VALUE_DURATION && !text_equal(node->text, "-1"));
    json_t *value = is_same ? value_read(setting, node, is_strict ? err : NULL) : NULL;

    if (!value && is_strict)
        return -1;
    if (is_same || !json_object_get(reading->task->values, setting->name))
        script_set(reading->task, setting->name, value ? value : json_null(), directive);
    json_object_set(json_ensure_object(reading->script, "header"), setting->name,
                    json_object_get(reading->task->values, setting->name));
    return 0;
}

/* 1 if stint does this directive's work itself, so that sbatch must not see it. */
static int take_over(struct reading *reading, const struct directive *directive, const char *key,
                     struct error *err)
{
    if (words_find(WORDS("wrap", "test_only", "clusters", "cluster", "help", "usage", "version"),
                   key) >= 0)
        return directive_refuse(directive,
                                "is not supported, since stint could not follow such a job", err);
    if (text_equal(key, "array"))
        return script_set_array(reading->task, ARRAY_PARAMETER, directive, err) < 0 ? -1 : 1;
    if (text_equal(key, "signal"))
        return read_signal(reading, directive, err) < 0 ? -1 : 1;
    if (words_find(WORDS("output", "error", "input", "open_mode", "chdir", "comment", "dependency"),
                   key) >= 0) {
        json_set_text(reading->script, key, directive->value);
        if (text_equal(key, "output") || text_equal(key, "error"))
            script_set(reading->task, key, json_text(directive->value), directive);
        return 1;
    }
    return words_find(WORDS("wait", "parsable", "quiet"), key) >= 0;
}

static void note_meaning(struct reading *reading, const char *key, const char *value)
{
    long number;

    if (text_equal(key, "requeue") || text_equal(key, "no_requeue"))
        json_set_bool(reading->script, "no_requeue", text_equal(key, "no_requeue"));
    if (text_equal(key, "export"))
        json_set_text(reading->script, key, value);
    if (!value || !number_parse(value, &number))
        return;
    if (text_equal(key, "ntasks"))
        reading->tasks = number;
    if (text_equal(key, "ntasks_per_node") || text_equal(key, "tasks_per_node"))
        json_set_long(reading->script, "tasks_per_node", number);
}

static int read_directive(struct reading *reading, const struct directive *directive,
                          struct error *err)
{
    const char *name = directive->name ? directive->name : "";
    AUTO_FREE char *key = setting_key(name, strlen(name));

    int taken = take_over(reading, directive, key, err);
    if (taken)
        return MIN(taken, 0);
    note_meaning(reading, key, directive->value);

    bool asks_for_gpus = text_equal(key, "gpus_per_task") || text_equal(key, "gpus_per_socket");
    const struct setting *setting = setting_find(asks_for_gpus ? "gpus" : key);
    if (setting && !(setting->traits & OF_REQUEST) && !text_equal(key, "nodes"))
        setting = NULL;
    if (setting && read_setting(reading, directive, setting, !asks_for_gpus, err) < 0)
        return -1;
    json_t *kept = json_pack("{so}", "words", json_words(strvec_words(&directive->words)));
    json_set_text(kept, "setting", setting ? setting->name : NULL);
    json_set_text(kept, "name", directive->name);
    json_set_text(kept, "where", directive->where);
    return json_array_append_new(json_object_get(reading->script, "directives"), kept);
}

static int read_script(struct layer *task, const char *path, struct strbuf *text,
                       const struct directives *flags, struct strvec *notes, struct error *err)
{
    AUTO_HEADER header = {0};
    struct reading reading = {task, spec_script(task->values), 1};
    int result = script_header_read(&header, path, text, err);

    strvec_add_all(notes, strvec_words(&header.notes));
    json_object_set_new(reading.script, "directives", json_array());
    for (size_t i = 0; result == 0 && i < header.directives.count; i++)
        result = read_directive(&reading, &header.directives.items[i], err);
    for (size_t i = 0; result == 0 && i < flags->count; i++) {
        const struct directive *flag = &flags->items[i];
        result = read_directive(&reading, flag, err);
        if (flag->name && !text_equal(flag->name, "array"))
            json_object_set_new(json_ensure_object(reading.script, "flags"), flag->name,
                                json_words(strvec_words(&flag->words)));
    }
    long nodes = MAX(spec_nodes(task->values), 1);
    if (!json_object_get(reading.script, "tasks_per_node"))
        json_set_long(reading.script, "tasks_per_node", MAX(reading.tasks / nodes, 1));
    json_object_set_new(reading.script, "foreign", json_words(strvec_words(&header.foreign)));
    return result;
}

static int add_stand_ins(const struct assignment *run, struct strvec *env, struct error *err)
{
    AUTO_FREE char *folder = path_join(run->records, RUN_STAND_INS);
    const char *path = env_get(env, "PATH");
    AUTO_FREE char *search = xformat("%s:%s", folder, path ? path : "/usr/bin:/bin");

    env_set(env, "PATH", search);
    for (const char *const *name = WORDS("srun", "scontrol", "scancel", "sbatch"); *name; name++)
        if (script_write_program(folder, *name, asset_without_slurm_sh, err) < 0)
            return -1;
    return 0;
}

static int prepare(struct strvec *env, const struct assignment *run, long attempt,
                   struct error *err)
{
    slurm_variables_for_script(env, run, attempt);
    if (!script_is_at_home(run->settings))
        return add_stand_ins(run, env, err);
    sbatch_stand_in_enable(env, run);
    return 0;
}

static const char *const patterns[][2] = {{"j", "SLURM_JOB_ID"},    {"A", "SLURM_JOB_ID"},
                                          {"x", "SLURM_JOB_NAME"},  {"A", "SLURM_ARRAY_JOB_ID"},
                                          {"a", ARRAY_PARAMETER},   {"u", "USER"},
                                          {"u", "SLURM_JOB_USER"},  {"r", "SLURM_RESTART_COUNT"},
                                          {"N", "SLURMD_NODENAME"}, {0}};

static bool signal_steps(const char *job_id, int number)
{
    AUTO_FREE char *option = xformat("--signal=%d", number);
    struct command command = {.argv = WORDS("scancel", option, job_id), .timeout = SCANCEL_TIMEOUT};
    AUTO_RESULT result = {0};

    return command_run(&command, &result, NULL) == 0;
}

const struct script_format sbatch_scripts = {
    .prefix = "#SBATCH",
    .array_parameter = ARRAY_PARAMETER,
    .read_option = sbatch_read_option,
    .read = read_script,
#ifndef STINT_CLIENT
    .prepare = prepare,
    .patterns = patterns,
    .signal_steps = signal_steps,
    .submit_itself = sbatch_submit_itself,
#endif
};
