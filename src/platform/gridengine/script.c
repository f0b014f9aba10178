#include "platform/gridengine/script.h"

#include <string.h>

#include "base/text.h"
#include "core/script.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/qsub/header.h"
#include "platform/qsub/options.h"
#include "store/assignment.h"

#define PREFIX "#$"
#define ARRAY_PARAMETER "SGE_TASK_ID"

enum {
    USUAL_NOTIFY_SECONDS = 60
};

/* qsub's $JOB_ID and the like, as the % patterns of `output`. A folder gets the usual name. */
static void set_log(struct qsub_header *header, const char *key, const char *value,
                    const struct directive *option)
{
    static const char *const patterns[][2] = {{"$JOB_ID", "%j"},
                                              {"$JOB_NAME", "%x"},
                                              {"$TASK_ID", "%a"},
                                              {"$USER", "%u"},
                                              {"$HOSTNAME", "%N"},
                                              {"$HOME", "%H"},
                                              {0}};
    AUTO_FREE char *path = path_join(json_get_text_or(header->script, "chdir", "."), value);
    AUTO_STRBUF name = {0};

    AUTO_FREE char *given = header_log_name(value + (*value == ':'), patterns);
    strbuf_add_text(&name, given);
    if (text_ends_with(value, "/") || file_is_folder(path))
        strbuf_format(&name, "/%%x.%c%%j%s", *key, header_last(header, "t") ? ".%a" : "");
    script_set(header->task, key, json_text(strbuf_text(&name)), option);
}

static void set_logs(struct qsub_header *header)
{
    const struct directive *output = header_last(header, "o");
    const struct directive *error = header_last(header, "e");
    const struct directive *joined = header_last(header, "j");

    json_set_text(header->script, "open_mode", "append");
    if (output)
        set_log(header, KEY(output), output->value, output);
    if ((output || error) && !(joined && strchr("yY", *joined->value)))
        set_log(header, KEY(error), error ? error->value : "./", error ?: output);
}

/* The soft limit becomes the warning. A request for memory or GPUs hides the profile's. */
static void read_resources(struct qsub_header *header, const struct directive *option,
                           long *soft_limit)
{
    AUTO_STRVEC items = {0};
    AUTO_STRBUF kept = {0};

    strvec_split(&items, option->value, ',');
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (text_after(item, "h_rt=")) {
            header_set_seconds(header, KEY(time), qsub_seconds(text_after(item, "h_rt=")), option);
        } else if (text_after(item, "s_rt=")) {
            *soft_limit = qsub_seconds(text_after(item, "s_rt="));
        } else {
            strbuf_separate(&kept, ",");
            strbuf_add_text(&kept, item);
        }
        if (text_contains_any(item, WORDS("mem", "rss", "virtual_free", "gpu")))
            script_set(header->task, strstr(item, "gpu") ? KEY(gpus) : KEY(mem), json_null(),
                       option);
    }
    if (kept.length)
        header_keep(header, WORDS("-l", kept.data));
}

static int read_option(struct qsub_header *header, const struct directive *option, long *soft_limit,
                       struct error *err)
{
    const char *name = option->name;
    const char *value = option->value;
    long number;

    if (words_find(WORDS("@", "C", "hold_jid_ad", "verify"), name) >= 0 ||
        (text_equal(name, "b") && value && strchr("yY", *value)))
        return directive_refuse(option, "is not supported, since stint could not follow such a job",
                                err);
    if (header_take_usual(header, option, "P"))
        return 0;
    if (value && text_equal(name, "t"))
        return text_after(value, "0") || strpbrk(value, ",%")
                   ? directive_refuse(option, "is not a range such as 1-9 or 2-8:2", err)
                   : script_set_array(header->task, ARRAY_PARAMETER, option, err);
    if (value && text_equal(name, "l"))
        return read_resources(header, option, soft_limit), 0;
    if (text_equal(name, "cwd") || text_equal(name, "wd"))
        json_set_text(header->script, "chdir", value ?: ".");
    if (text_equal(name, "i"))
        json_set_text(header->script, "input", value);
    if (value && text_equal(name, "r"))
        json_set_bool(header->script, "no_requeue", !strchr("yY", *value));
    if (text_equal(name, "pe") && option->words.count > 2) {
        const char *slots = option->words.items[2];
        json_set_long(header->script, "slots", number_scan(&slots, &number) ? number : 1);
        script_set(header->task, KEY(nodes), json_null(), option);
        script_set(header->task, KEY(cpus_per_task), json_null(), option);
    }
    if (words_find(WORDS("cwd", "wd", "i", "o", "e", "j", "S", "V", "tc", "notify", "sync", "terse",
                         "b", "clear"),
                   name) < 0)
        header_keep(header, strvec_words(&option->words));
    return 0;
}

static void set_warning(struct qsub_header *header, long soft_limit)
{
    const struct directive *first = header->options.items;

    if (soft_limit && spec_time(header->task->values) <= soft_limit)
        header_set_seconds(header, KEY(time), soft_limit + USUAL_NOTIFY_SECONDS, first);
    if (!soft_limit && !directives_have(&header->options, "notify"))
        return;
    header_set_seconds(
        header, KEY(warn),
        soft_limit ? spec_time(header->task->values) - soft_limit : USUAL_NOTIFY_SECONDS, first);
    script_set(header->task, KEY(warn_signal), json_text(soft_limit ? "USR1" : "USR2"), first);
}

static int interpret(struct qsub_header *header, struct error *err)
{
    long soft_limit = 0;
    long throttle;

    for (size_t i = 0; i < header->options.count; i++)
        if (read_option(header, &header->options.items[i], &soft_limit, err) < 0)
            return -1;
    const struct directive *most = header_last(header, "tc");
    if (most && number_parse(most->value, &throttle) && throttle)
        script_set(header->task, KEY(max_parallel), json_integer(throttle), most);
    set_warning(header, soft_limit);
    set_logs(header);
    return 0;
}

static int read_script(struct layer *task, const char *path, struct strbuf *text,
                       const struct directives *flags, struct strvec *notes, struct error *err)
{
    (void)notes;
    return qsub_header_read(&gridengine_platform, task, path, text, flags, interpret, err);
}

static int prepare(struct strvec *env, const struct assignment *run, long attempt,
                   struct error *err)
{
    const json_t *script = spec_script(run->settings);
    const json_t *array = json_object_get(script, "array");
    static const char *const bounds[][2] = {
        {"SGE_TASK_FIRST", "min"}, {"SGE_TASK_LAST", "max"}, {"SGE_TASK_STEPSIZE", "step"}};

    (void)err;
    header_add_variables(script, env);
    env_set(env, "JOB_NAME", spec_job_name(run->settings) ?: json_get_text(script, "name"));
    env_set(env, ARRAY_PARAMETER, json_get_text_or(run->params, ARRAY_PARAMETER, "undefined"));
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        env_set(env, bounds[i][0], "undefined");
        if (array)
            env_set_number(env, bounds[i][0], json_get_long(array, bounds[i][1]));
    }
    env_set_number(env, "RESTARTED", attempt > 1);
    if (script_is_at_home(run->settings))
        return 0;
    env_set(env, "JOB_ID", run->id);
    env_set(env, "HOSTNAME", host_name());
    env_set(env, "SGE_O_WORKDIR", run->cwd);
    env_set_number(env, "NSLOTS", json_get_long(script, "slots") ?: 1);
    return 0;
}

static const char *const pattern_variables[][2] = {{"j", "JOB_ID"},
                                                   {"x", "JOB_NAME"},
                                                   {"u", "USER"},
                                                   {"a", ARRAY_PARAMETER},
                                                   {"N", "HOSTNAME"},
                                                   {"H", "HOME"},
                                                   {0}};

const struct script_format grid_scripts = {
    .prefix = PREFIX,
    .array_parameter = ARRAY_PARAMETER,
    .read = read_script,
#ifndef STINT_CLIENT
    .prepare = prepare,
    .patterns = pattern_variables,
#endif
};
