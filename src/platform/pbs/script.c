#include "platform/pbs/script.h"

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

#define ARRAY_PARAMETER "PBS_ARRAY_INDEX"

/* A name counts from where qsub was called. A folder gets the usual one. */
static void set_log(struct qsub_header *header, const char *key, const char *value,
                    const struct directive *option)
{
    static const char *const patterns[][2] = {{"^array_index^", "%a"}, {0}};
    const char *path = strchr(value, ':') ? strchr(value, ':') + 1 : value;
    AUTO_FREE char *given = header_log_name(path, patterns);
    AUTO_STRBUF name = {0};

    strbuf_format(&name, "%s%s", *path == '/' ? "" : "%W/", given);
    if (text_ends_with(path, "/") || file_is_folder(path))
        strbuf_format(&name, "/%%x.%c%%j%s", *key, header_last(header, "J") ? ".%a" : "");
    script_set(header->task, key, json_text(name.data), option);
}

static void set_logs(struct qsub_header *header)
{
    const struct directive *output = header_last(header, "o");
    const struct directive *error = header_last(header, "e");
    const struct directive *joined = header_last(header, "j");
    const char *join = joined ? joined->value : "n";

    if (text_equal(join, "eo"))
        output = error;
    if (output)
        set_log(header, KEY(output), output->value, output);
    if ((output || error) && text_equal(join, "n"))
        set_log(header, KEY(error), error ? error->value : "./", error ?: output);
}

/* The script's own chunks hide what a profile says of them. */
static void read_resources(struct qsub_header *header, const struct directive *option)
{
    AUTO_STRVEC items = {0};
    AUTO_STRBUF kept = {0};

    strvec_split(&items, option->value, ',');
    for (size_t i = 0; i < items.count; i++) {
        const char *limit = text_after(items.items[i], "walltime=");
        if (limit) {
            header_set_seconds(header, KEY(time), qsub_seconds(limit), option);
            continue;
        }
        strbuf_separate(&kept, ",");
        strbuf_add_text(&kept, items.items[i]);
    }
    for (const char *const *key = WORDS(KEY(nodes), KEY(cpus_per_task), KEY(gpus), KEY(mem));
         *key && text_contains_any(strbuf_text(&kept), WORDS("select=", "nodes=")); key++)
        script_set(header->task, *key, json_null(), option);
    if (kept.length)
        header_keep(header, WORDS("-l", kept.data));
}

static int read_option(struct qsub_header *header, const struct directive *option,
                       struct error *err)
{
    const char *name = option->name;
    const char *value = option->value;

    if (words_find(WORDS("I", "C", "t"), name) >= 0 || (value && text_after(value, "block=")))
        return directive_refuse(option,
                                *name == 't'
                                    ? "is Torque's; write an array as -J"
                                    : "is not supported, since stint could not follow such a job",
                                err);
    if (header_take_usual(header, option, "A"))
        return 0;
    if (value && text_equal(name, "J"))
        return script_set_array(header->task, ARRAY_PARAMETER, option, err);
    if (value && text_equal(name, "l"))
        return read_resources(header, option), 0;
    if (value && text_equal(name, "r"))
        json_set_bool(header->script, "no_requeue", *value == 'n');
    if (words_find(WORDS("o", "e", "j", "k", "R", "S", "V", "f", "z"), name) < 0)
        header_keep(header, strvec_words(&option->words));
    return 0;
}

/* qsub also takes a value that is joined to its letter, as in -lwalltime=60. */
static void separate_value(struct directive *option)
{
    if (option->value || strlen(option->name) < 2)
        return;
    option->value = xstrdup(option->name + 1);
    option->name[1] = option->words.items[0][2] = '\0';
    strvec_add(&option->words, option->value);
}

static int interpret(struct qsub_header *header, struct error *err)
{
    for (size_t i = 0; i < header->options.count; i++) {
        separate_value(&header->options.items[i]);
        if (read_option(header, &header->options.items[i], err) < 0)
            return -1;
    }
    set_logs(header);
    return 0;
}

static int read_script(struct layer *task, const char *path, struct strbuf *text,
                       const struct directives *flags, struct strvec *notes, struct error *err)
{
    (void)notes;
    return qsub_header_read(&pbs_platform, task, path, text, flags, interpret, err);
}

/* Away from PBS, a script that counts its nodes finds this one. */
static int imitate_job(struct strvec *env, const struct assignment *run, struct error *err)
{
    AUTO_FREE char *path = path_join(run->records, RUN_NODE_FILE);
    AUTO_FREE char *line = xformat("%s\n", host_name());

    env_set(env, "PBS_JOBID", run->id);
    env_set(env, "PBS_NODEFILE", path);
    env_set(env, "PBS_O_HOST", host_name());
    env_set_number(env, "NCPUS", MAX(run->shape.cpus_per_rank, 1));
    return file_write(path, line, strlen(line), 0644, err);
}

static int prepare(struct strvec *env, const struct assignment *run, long attempt,
                   struct error *err)
{
    const json_t *script = spec_script(run->settings);
    AUTO_FREE char *submit_folder = plan_submit_folder(run->plan);

    (void)attempt;
    header_add_variables(script, env);
    env_set(env, "PBS_JOBNAME", spec_job_name(run->settings) ?: json_get_text(script, "name"));
    env_set(env, "PBS_O_WORKDIR", submit_folder);
    env_set(env, ARRAY_PARAMETER, json_get_text(run->params, ARRAY_PARAMETER));
    return script_is_at_home(run->settings) ? 0 : imitate_job(env, run, err);
}

static const char *const pattern_variables[][2] = {{"j", "PBS_JOBID"},     {"x", "PBS_JOBNAME"},
                                                   {"u", "USER"},          {"a", ARRAY_PARAMETER},
                                                   {"W", "PBS_O_WORKDIR"}, {0}};

const struct script_format pbs_scripts = {
    .prefix = "#PBS",
    .ends_at_command = true,
    .array_parameter = ARRAY_PARAMETER,
    .read = read_script,
#ifndef STINT_CLIENT
    .prepare = prepare,
    .patterns = pattern_variables,
#endif
};
