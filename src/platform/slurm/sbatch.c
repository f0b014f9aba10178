#include "platform/slurm/sbatch.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "config/table.h"
#include "core/script.h"
#include "core/settings.h"
#include "jobs/batch_system.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "platform/slurm/command.h"
#include "platform/slurm/sbatch_stand_in.h"
#include "store/other_cpus.h"

enum {
    SBATCH_TIMEOUT = 60,
    LONGEST_SIGNAL_LEAD = 65535
};

/* With this, sbatch would otherwise block for two minutes. */
static const char retrying[] = "sleeping and retrying";

static char *wrapper_path(const struct dispatch *dispatch)
{
    return xformat("%s/" RECORDS_JOB_SCRIPT, dispatch->log_folder, dispatch->token,
                   json_get_text(spec_script(dispatch->settings), "name"));
}

/* The directives that nothing has overridden, as words. */
static void wrapper_directives(const json_t *settings, struct strvec *words)
{
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(spec_script(settings), "directives"), i, directive) {
        const char *setting = json_get_text(directive, "setting");
        if (!setting || script_header_stands(settings, setting))
            json_add_to_strvec(json_object_get(directive, "words"), words);
    }
}

static void add_directive(struct strbuf *text, const char *word)
{
    strbuf_add_text(text, "#SBATCH \"");
    for (; *word; word++) {
        strbuf_add(text, "\\", *word == '\\' || *word == '"');
        strbuf_add_char(text, (char)(*word == '\n' ? ' ' : *word));
    }
    strbuf_add_text(text, "\"\n");
}

/* On one line, whatever the paths hold. */
static void add_command(struct strbuf *text, const char *const *words)
{
    AUTO_FREE char *program = shell_join(WORDS(words[0]));
    AUTO_FREE char *arguments = shell_join(words + 1);
    AUTO_FREE char *choice = other_cpus_choice("$SLURMD_NODENAME");
    AUTO_FREE char *line = xformat("\"$(set -- %s; %s)\" %s", program, choice, arguments);

    strbuf_add_text(text, "exec ");
    for (const char *c = line; *c; c++) {
        if (*c == '\n')
            strbuf_add_text(text, "'$'\\n''");
        else
            strbuf_add_char(text, *c);
    }
    strbuf_add_char(text, '\n');
}

static int wrapper_write(const struct dispatch *dispatch, struct error *err)
{
    const json_t *foreign = json_object_get(spec_script(dispatch->settings), "foreign");
    AUTO_FREE char *path = wrapper_path(dispatch);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_STRVEC words = {0};
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, "#!/bin/bash\n");
    wrapper_directives(dispatch->settings, &words);
    for (size_t i = 0; i < words.count; i++)
        add_directive(&text, words.items[i]);
    for (size_t i = 0; i < json_array_size(foreign); i++)
        strbuf_format(&text, "%s\n", json_text_at(foreign, i));
    add_command(&text, dispatch->command);
    return folder_make(folder, err) < 0 ? -1 : file_publish(path, &text, 0700, DISPOSABLE, err);
}

/* Slurm has its copy by now. The file becomes the script, for one that resubmits its Command=. */
static void wrapper_retire(const struct dispatch *dispatch)
{
    AUTO_FREE char *path = wrapper_path(dispatch);
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, json_get_text(spec_script(dispatch->settings), "text"));
    file_publish(path, &text, 0700, DISPOSABLE, NULL);
}

/* Puts the line of the directive that sbatch complains of before its message. */
static void wrapper_explain_refusal(const json_t *settings, struct error *err)
{
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(spec_script(settings), "directives"), i, directive) {
        const char *word = json_text_at(json_object_get(directive, "words"), 0);
        AUTO_FREE char *as_typed = xformat("'%s'", word);
        AUTO_FREE char *by_name = xformat("--%s ", json_get_text_or(directive, "name", word));
        if (err->message && text_contains_any(err->message, WORDS(as_typed, by_name))) {
            error_wrap(err, "%s", json_get_text(directive, "where"));
            return;
        }
    }
}

static long limit_in_minutes(const json_t *settings)
{
    return (spec_time(settings) + 59) / 60;
}

static void add_setting(const struct setting *setting, const json_t *settings, struct strvec *argv)
{
    const json_t *value = json_object_get(settings, setting->name);
    const char *text = json_string_value(value);
    AUTO_FREE char *flag = setting_flag(setting->name);
    long nodes = spec_script(settings) ? 1 : settings_shape(settings).nodes;
    bool has_spares = settings_shape(settings).spare_nodes;
    long bytes = 0;

    if (!value || json_is_false(value) || script_header_stands(settings, setting->name) ||
        (setting->type == VALUE_GPUS && gpu_request_count(text) == 0))
        return;
    if (json_is_true(value)) {
        strvec_add(argv, flag);
    } else if (json_is_integer(value)) {
        strvec_format(argv, "%s=%lld", flag, json_integer_value(value));
    } else if (setting->type == VALUE_DURATION) {
        strvec_format(argv, "%s=%ld", flag, limit_in_minutes(settings));
    } else if (setting->type == VALUE_SIZE && size_parse(text, &bytes)) {
        strvec_format(argv, "%s=%ldM", flag, (bytes + (1 << 20) - 1) >> 20);
    } else if (text_equal(setting->name, KEY(gpus)) && (nodes > 1 || has_spares)) {
        /* Slurm might place 4 GPUs as 3 and 1, but every node runs the same ranks. */
        const char *colon = strrchr(text, ':');
        strvec_format(argv, "--gpus-per-node=%.*s%ld", colon ? (int)(colon + 1 - text) : 0, text,
                      gpu_request_count(text) / nodes);
    } else {
        strvec_format(argv, "%s=%s", flag, text);
    }
}

/* All of the request but a script's directives, which stay in its wrapper. */
static void add_options(const json_t *settings, struct strvec *argv)
{
    const json_t *script = spec_script(settings);
    struct shape shape = settings_shape(settings);
    double limit = 60.0 * (double)limit_in_minutes(settings);
    double lead = settings_warning_lead(settings, limit > 0 ? limit : 1e9);

    if (script) {
        add_setting(setting_find(KEY(nodes)), settings, argv);
    } else {
        strvec_format(argv, "--nodes=%ld", shape.nodes + shape.spare_nodes);
        strvec_format(argv, "--ntasks-per-node=%ld", shape.ranks_per_node);
    }
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (setting->traits & OF_REQUEST)
            add_setting(setting, settings, argv);
    for (const char *const *key = WORDS("comment", "dependency"); *key; key++)
        if (json_get_text(script, *key))
            strvec_format(argv, "--%s=%s", *key, json_get_text(script, *key));
    if (!script)
        strvec_add(argv, "--requeue");
    if (shape.spare_nodes)
        strvec_add(argv, "--no-kill");
    if (spec_time_min(settings))
        strvec_format(argv, "--time-min=%ld", (spec_time_min(settings) + 59) / 60);
    /* The supervisor keeps its own clock. This makes it look whether the limit has changed. */
    strvec_format(
        argv, "--signal=B:%d@%.0f", NUDGE_SIGNAL,
        MIN(lead + allocation_reserve(limit > 0 ? limit : 1e9, lead), LONGEST_SIGNAL_LEAD));
    json_add_to_strvec(spec_sbatch(settings), argv);
}

void sbatch_request(const json_t *settings, struct strvec *argv)
{
    wrapper_directives(settings, argv);
    add_options(settings, argv);
}

/* Adds to the value of the last "--name=", or else adds that option. */
static void extend_option(struct strvec *argv, const char *prefix, const char *separator,
                          const char *more)
{
    for (size_t i = argv->count; i-- > 0;) {
        if (text_after(argv->items[i], prefix)) {
            string_replace(&argv->items[i], xformat("%s%s%s", argv->items[i], separator, more));
            return;
        }
    }
    strvec_format(argv, "%s%s", prefix, more);
}

void sbatch_words(const struct dispatch *dispatch, struct strvec *argv)
{
    const json_t *script = spec_script(dispatch->settings);
    const char *mail = script ? NULL : spec_mail_type(dispatch->settings);
    bool is_array = dispatch->count > 1 || dispatch->elements;
    const char *parent = env_own("STINT_SCRIPT") ? env_own("SLURM_JOB_ID") : NULL;
    AUTO_FREE char *token = parent ? xformat("stint:%s" PARENT_MARK "%s;", dispatch->token, parent)
                                   : xformat("stint:%s", dispatch->token);
    AUTO_STRVEC parts = {0};

    strvec_add_all(argv, WORDS("sbatch", "--parsable"));
    add_options(dispatch->settings, argv);
    extend_option(argv, "--comment=", " ", token);
    if (is_array) {
        AUTO_FREE char *all = xformat("0-%ld", dispatch->count - 1);
        AUTO_FREE char *throttle = xformat("%%%ld", dispatch->throttle);
        strvec_format(argv, "--array=%s%s", dispatch->elements ? dispatch->elements : all,
                      dispatch->throttle ? throttle : "");
        if (mail && !text_contains_any(mail, WORDS("NONE", "ARRAY_TASKS")))
            extend_option(argv, "--mail-type=", ",", "ARRAY_TASKS");
    }
    for (size_t i = 0; dispatch->after && i < dispatch->after->count; i++) {
        AUTO_FREE char *condition = xformat("afterany:%s", dispatch->after->items[i]);
        extend_option(argv, "--dependency=", ",", condition);
    }
    if (dispatch->needs && dispatch->needs->count) {
        AUTO_FREE char *jobs = strvec_join(dispatch->needs, ":");
        AUTO_FREE char *condition = xformat("afterok:%s", jobs);
        extend_option(argv, "--dependency=", ",", condition);
        strvec_add(argv, "--kill-on-invalid-dep=yes");
    }
    strvec_split(&parts, dispatch->log_folder, '%');
    AUTO_FREE char *escaped = strvec_join(&parts, "%%");
    AUTO_FREE char *log = job_log_path("slurm", escaped, is_array ? "%A_%a" : "%j");
    strvec_format(argv, "--output=%s", log);
    strvec_format(argv, "--error=%s", log);
    strvec_format(argv, "--chdir=%s", json_get_text_or(script, "chdir", dispatch->log_folder));
    strvec_add(argv, "--open-mode=append");
    strvec_add_owned(argv, script ? wrapper_path(dispatch) : xstrdup("/dev/stdin"));
    if (script)
        json_add_to_strvec(spec_args(dispatch->settings), argv);
    else
        strvec_add_all(argv, dispatch->command);
}

bool sbatch_tells_of_job_limit(const char *said)
{
    return text_contains_any(said, WORDS(retrying, "SubmitJob", "MaxJobCount"));
}

static enum dispatch_result classify(const struct dispatch *dispatch,
                                     const struct command_result *result)
{
    const char *said = strbuf_text(&result->err);

    if (sbatch_tells_of_job_limit(said))
        return DISPATCH_FULL;
    /* MaxArraySize has shrunk since it was cached, or max_array_tasks is lower. */
    if (dispatch->count > 1 && !json_object_get(spec_script(dispatch->settings), "array") &&
        strstr(said, "job array"))
        return DISPATCH_FULL;
    /* Only a refusal in so many words shows that no job was made. */
    bool refused = result->exit_code == 127 || result->exit_code == 255 ||
                   text_contains_any(
                       said, WORDS("submission failed", "sbatch: error", "sbatch: unrecognized"));
    return refused && !slurm_was_unreachable(result) ? DISPATCH_REFUSED : DISPATCH_UNCLEAR;
}

char *sbatch_job_id(const struct strbuf *output, struct error *err)
{
    return job_id_in_output(output, ";") ?: (error_set(err, "sbatch printed no job id"), NULL);
}

enum dispatch_result sbatch_submit(const struct dispatch *dispatch, char **job_id,
                                   struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    bool is_script = spec_script(dispatch->settings);

    if (is_script && (sbatch_stand_in_install(dispatch->command[0], err) < 0 ||
                      wrapper_write(dispatch, err) < 0))
        return DISPATCH_REFUSED;
    sbatch_words(dispatch, &argv);
    slurm_request_environment(dispatch->settings, &env);
    AUTO_FREE char *choice = other_cpus_choice("$SLURMD_NODENAME");
    /* dash would drop the exported functions, such as `module`. */
    AUTO_FREE char *script = xformat(
        "#!/bin/bash\nstint_program=$(%s)\nshift\nexec \"$stint_program\" \"$@\"\n", choice);
    struct command command = {.argv = strvec_words(&argv),
                              .env = &env,
                              .input = script,
                              .timeout = SBATCH_TIMEOUT,
                              .give_up_on = retrying};
    int status = command_run(&command, &result, err);
    if (is_script)
        wrapper_retire(dispatch);
    if (status < 0) {
        wrapper_explain_refusal(dispatch->settings, err);
        return classify(dispatch, &result);
    }
    *job_id = sbatch_job_id(&result.out, err);
    return *job_id ? DISPATCH_SENT : DISPATCH_UNCLEAR;
}

static int test_request(const json_t *settings, struct command_result *result, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    slurm_request_environment(settings, &env);
    strvec_add_all(&argv, WORDS("sbatch", "--test-only", "--wrap=true"));
    sbatch_request(settings, &argv);
    return slurm_run_in(&env, strvec_words(&argv), SLURM_TIMEOUT, result, err);
}

int slurm_test_request(const json_t *settings, struct error *err)
{
    return test_request(settings, NULL, err);
}

long slurm_expected_wait(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    AUTO_RESULT result = {0};
    long start;

    (void)answers;
    if (test_request(settings, &result, err) < 0)
        return -1;
    const char *said = strstr(strbuf_text(&result.err), " to start at ");
    said = said ? said + strlen(" to start at ") : "";
    if (!number_scan(&said, &start))
        return error_set(err, "Slurm gave no estimate");
    return MAX(start - (long)clock_now() - 1, 0);
}
