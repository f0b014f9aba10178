#include "platform/gridengine/script.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "config/script.h"
#include "core/script.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/gridengine/client.h"
#include "store/assignment.h"

#define PREFIX "#$"
#define ARRAY_PARAMETER "SGE_TASK_ID"

enum {
    USUAL_NOTIFY_SECONDS = 60
};

struct header {
    struct layer *task;
    json_t *script;
    struct directives options;
};

/* Without quotes. qsub joins the words of a line, and takes a # for the start of a comment. */
static void read_line(struct directives *options, const char *text, const char *path, size_t line)
{
    struct directive *option = NULL;

    while (*(text += strspn(text, " \t")) && *text != '#') {
        bool is_name = *text == '-' && (isalpha((unsigned char)text[1]) || text[1] == '@');
        AUTO_STRBUF word = {0};
        for (char quote = 0; *text && (quote || !strchr(" \t#", *text)); text++) {
            if (quote ? *text == quote : strchr("\"'", *text) != NULL)
                quote = (char)(quote ? '\0' : *text);
            else
                strbuf_add_char(&word, *text);
        }
        if (is_name || !option) {
            option = APPEND(options->items, options->count);
            option->name = xstrdup(strbuf_text(&word) + is_name);
            option->where = xformat("%s:%zu", path, line);
        } else if (!option->value) {
            option->value = xstrdup(strbuf_text(&word));
        }
        strvec_add(&option->words, strbuf_text(&word));
    }
}

static const struct directive *last_option(const struct header *header, const char *name)
{
    for (size_t i = header->options.count; i-- > 0;)
        if (text_equal(header->options.items[i].name, name) && header->options.items[i].value)
            return &header->options.items[i];
    return NULL;
}

static void set_seconds(struct header *header, const char *key, long seconds,
                        const struct directive *option)
{
    AUTO_FREE char *text = xformat("%lds", seconds);

    script_set(header->task, key, seconds > 0 ? json_text(text) : json_null(), option);
}

/* qsub's $JOB_ID and the like, as the % patterns of `output`. A folder gets the usual name. */
static void set_log(struct header *header, const char *key, const char *value,
                    const struct directive *option)
{
    static const char *const patterns[][2] = {
        {"$JOB_ID", "%j"},   {"$JOB_NAME", "%x"}, {"$TASK_ID", "%a"}, {"$USER", "%u"},
        {"$HOSTNAME", "%N"}, {"$HOME", "%H"},     {"%", "%%"}};
    AUTO_FREE char *path = path_join(json_get_text_or(header->script, "chdir", "."), value);
    AUTO_STRBUF name = {0};

    for (const char *c = value + (*value == ':'); *c;) {
        size_t i = 0;
        while (i < COUNT_OF(patterns) && !text_after(c, patterns[i][0]))
            i++;
        strbuf_add(&name, i < COUNT_OF(patterns) ? patterns[i][1] : c,
                   i < COUNT_OF(patterns) ? 2 : 1);
        c += i < COUNT_OF(patterns) ? strlen(patterns[i][0]) : 1;
    }
    if (text_ends_with(value, "/") || file_is_folder(path))
        strbuf_format(&name, "/%%x.%c%%j%s", *key, last_option(header, "t") ? ".%a" : "");
    script_set(header->task, key, json_text(strbuf_text(&name)), option);
}

static void set_logs(struct header *header)
{
    const struct directive *output = last_option(header, "o");
    const struct directive *error = last_option(header, "e");
    const struct directive *joined = last_option(header, "j");

    json_set_text(header->script, "open_mode", "append");
    if (output)
        set_log(header, KEY(output), output->value, output);
    if ((output || error) && !(joined && strchr("yY", *joined->value)))
        set_log(header, KEY(error), error ? error->value : "./", error ?: output);
}

/* The soft limit becomes the warning. A request for memory or GPUs hides the profile's. */
static void read_resources(struct header *header, const struct directive *option, long *soft_limit)
{
    AUTO_STRVEC items = {0};
    AUTO_STRBUF kept = {0};

    strvec_split(&items, option->value, ',');
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (text_after(item, "h_rt=")) {
            set_seconds(header, KEY(time), grid_seconds(text_after(item, "h_rt=")), option);
        } else if (text_after(item, "s_rt=")) {
            *soft_limit = grid_seconds(text_after(item, "s_rt="));
        } else {
            strbuf_separate(&kept, ",");
            strbuf_add_text(&kept, item);
        }
        if (text_contains_any(item, WORDS("mem", "rss", "virtual_free", "gpu")))
            script_set(header->task, strstr(item, "gpu") ? KEY(gpus) : KEY(mem), json_null(),
                       option);
    }
    if (kept.length)
        json_array_append_new(json_object_get(header->script, "directives"),
                              json_pack("{so}", "words", json_words(WORDS("-l", kept.data))));
}

static void read_variables(struct header *header, const struct directive *option)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, option->value, ',');
    for (size_t i = 0; i < items.count; i++)
        if (strchr(items.items[i], '='))
            json_set_text(json_ensure_object(header->script, "variables"), items.items[i], "");
}

static int read_option(struct header *header, const struct directive *option, long *soft_limit,
                       struct error *err)
{
    static const char *const settings[][2] = {
        {"N", KEY(job_name)}, {"q", KEY(partition)}, {"P", KEY(account)}};
    const char *name = option->name;
    const char *value = option->value;
    long number;

    if (words_find(WORDS("@", "C", "hold_jid_ad", "verify"), name) >= 0 ||
        (text_equal(name, "b") && value && strchr("yY", *value)))
        return directive_refuse(option, "is not supported, since stint could not follow such a job",
                                err);
    for (size_t i = 0; value && i < COUNT_OF(settings); i++)
        if (text_equal(name, settings[i][0]))
            return script_set(header->task, settings[i][1], json_text(value), option), 0;
    if (value && text_equal(name, "t"))
        return text_after(value, "0") || strpbrk(value, ",%")
                   ? directive_refuse(option, "is not a range such as 1-9 or 2-8:2", err)
                   : script_set_array(header->task, ARRAY_PARAMETER, option, err);
    if (value && text_equal(name, "l"))
        return read_resources(header, option, soft_limit), 0;
    if (value && text_equal(name, "v"))
        return read_variables(header, option), 0;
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
        json_array_append_new(json_object_get(header->script, "directives"),
                              json_pack("{so}", "words", json_words(strvec_words(&option->words))));
    return 0;
}

static void set_warning(struct header *header, long soft_limit)
{
    const struct directive *first = header->options.items;

    if (soft_limit && spec_time(header->task->values) <= soft_limit)
        set_seconds(header, KEY(time), soft_limit + USUAL_NOTIFY_SECONDS, first);
    if (!soft_limit && !directives_have(&header->options, "notify"))
        return;
    set_seconds(header, KEY(warn),
                soft_limit ? spec_time(header->task->values) - soft_limit : USUAL_NOTIFY_SECONDS,
                first);
    script_set(header->task, KEY(warn_signal), json_text(soft_limit ? "USR1" : "USR2"), first);
}

/* -S wins over the first line, which a script need not have. */
static void name_shell(const struct header *header, struct strbuf *text)
{
    const struct directive *shell = last_option(header, "S");
    const char *start = strbuf_text(text);

    if (!shell && text_after(start, "#!"))
        return;
    AUTO_FREE char *rest = xstrdup(start + (text_after(start, "#!") ? strcspn(start, "\n") : 0));
    strbuf_free(text);
    strbuf_format(text, "#!%s%s%s", shell ? shell->value : "/bin/sh", *rest == '\n' ? "" : "\n",
                  rest);
}

static int read_options(struct header *header, const char *path, const char *text,
                        struct error *err)
{
    AUTO_STRVEC lines = {0};
    long soft_limit = 0;
    long throttle;

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (script_is_directive(lines.items[i], PREFIX) || text_after(lines.items[i], PREFIX " -@"))
            read_line(&header->options, lines.items[i] + strlen(PREFIX), path, i + 1);
    for (size_t i = 0; i < lines.count && !header->options.count; i++)
        for (const char *const *prefix =
                 WORDS(script_platform(NULL)->scripts->prefix, "#PBS", "#BSUB");
             *prefix; prefix++)
            if (script_is_directive(lines.items[i], *prefix))
                return error_usage(err,
                                   "%s:%zu: Grid Engine would ignore %s; write the directives "
                                   "as " PREFIX " lines",
                                   path, i + 1, *prefix);
    for (size_t i = 0; i < header->options.count; i++)
        if (read_option(header, &header->options.items[i], &soft_limit, err) < 0)
            return -1;
    const struct directive *most = last_option(header, "tc");
    if (most && number_parse(most->value, &throttle) && throttle)
        script_set(header->task, KEY(max_parallel), json_integer(throttle), most);
    set_warning(header, soft_limit);
    set_logs(header);
    return 0;
}

static int read_script(struct layer *task, const char *path, struct strbuf *text,
                       const struct directives *flags, struct strvec *notes, struct error *err)
{
    struct header header = {task, .script = spec_script(task->values)};

    (void)notes;
    if (flags->count)
        return directive_refuse(flags->items,
                                "is no option for a script of Grid Engine; use --qsub", err);
    if (strlen(strbuf_text(text)) != text->length)
        return error_usage(err, "%s is not a script; to run a program, put it after --", path);
    json_object_set_new(header.script, "directives", json_array());
    json_set_text(header.script, "chdir", env_own("HOME"));
    int result = read_options(&header, path, strbuf_text(text), err);
    name_shell(&header, text);
    directives_free(&header.options);
    return result;
}

static int prepare(struct strvec *env, const struct assignment *run, long attempt,
                   struct error *err)
{
    const json_t *script = spec_script(run->settings);
    const json_t *array = json_object_get(script, "array");
    static const char *const bounds[][2] = {
        {"SGE_TASK_FIRST", "min"}, {"SGE_TASK_LAST", "max"}, {"SGE_TASK_STEPSIZE", "step"}};
    AUTO_STRVEC given = {0};

    (void)err;
    json_get_keys(json_object_get(script, "variables"), &given);
    env_set_all(env, &given);
    env_set(env, "JOB_NAME", spec_job_name(run->settings) ?: json_get_text(script, "name"));
    env_set(env, ARRAY_PARAMETER, json_get_text_or(run->params, ARRAY_PARAMETER, "undefined"));
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        env_set(env, bounds[i][0], "undefined");
        if (array)
            env_set_number(env, bounds[i][0], json_get_long(array, bounds[i][1]));
    }
    env_set_number(env, "RESTARTED", attempt > 1);
    if (platform_of(run->settings)->is_cluster)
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

const struct script_format qsub_scripts = {
    .prefix = PREFIX,
    .array_parameter = ARRAY_PARAMETER,
    .read = read_script,
#ifndef STINT_CLIENT
    .prepare = prepare,
    .patterns = pattern_variables,
#endif
};
