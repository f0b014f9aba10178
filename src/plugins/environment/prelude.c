#include "plugins/environment/prelude.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/strict.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "plugins/environment/kinds.h"

extern const char asset_prelude_sh[];

#define SHARED_VARIABLE "STINT_SHARED_STEPS"

enum {
    MODULES_TIMEOUT = 300
};

void shell_state_free(struct shell_state *state)
{
    strvec_free(&state->env);
    string_replace(&state->cwd, NULL);
}

void shell_state_apply(const void *state)
{
    const struct shell_state *shell = state;

    if (!shell->has_limits)
        return;
    umask(shell->umask);
    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &shell->limits[resource]);
}

static void add_env(struct strbuf *script, const struct assignment *run)
{
    const char *name;
    json_t *value;

    script_add_call(script, WORDS("stint_step", "env"));
    json_object_foreach (spec_env(run->settings), name, value) {
        AUTO_FREE char *word =
            template_to_shell(json_is_string(value) ? json_string_value(value) : "", run->params);
        strbuf_format(script, "export %s=%s\n", name, word);
    }
}

static void add_modules(struct strbuf *script, const json_t *modules, const json_t *params)
{
    AUTO_STRVEC words = {0};

    strvec_add(&words, "stint_modules");
    for (size_t i = 0; i < json_array_size(modules); i++)
        strvec_add_owned(&words, template_fill(json_text_at(modules, i), params));
    if (json_array_size(modules))
        script_add_call(script, strvec_words(&words));
}

void prelude_begin(struct strbuf *script, const json_t *modules, const json_t *params)
{
    strbuf_add_text(script, asset_prelude_sh);
    add_modules(script, modules, params);
}

static bool has_shell_text(const json_t *settings)
{
    return spec_run_text(settings) || spec_preflight_text(settings) || spec_teardown(settings);
}

void prelude_add_line(struct strbuf *script, const json_t *settings, const char *line)
{
    AUTO_FREE char *text = spec_strict(settings) ? strict_script(line) : xstrdup(line);

    script_add_call(script, WORDS("eval", text));
}

static void add_lines(struct strbuf *script, const json_t *settings, const char *key)
{
    const json_t *lines = json_object_get(settings, key);

    if (json_array_size(lines) && spec_strict(settings))
        strbuf_add_text(script, "set -E -o pipefail\n");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        /* Before each line, since the last one may have loaded conda's module. */
        script_add_call(script, WORDS("stint_setup"));
        prelude_add_line(script, settings, json_text_at(lines, i));
    }
    if (json_array_size(lines))
        strbuf_add_text(script, "set +E\n");
}

/* The steps that runs have in common, and which a worker therefore takes for them. */
static void add_common_steps(struct strbuf *script, const struct assignment *run)
{
    struct environment environment = environment_of(run->settings);

    /* Modules belong to the host, and a container has none. */
    if (!spec_container(run->settings))
        add_modules(script, spec_modules(run->settings), run->params);
    environment_activate(&environment, script);
    add_lines(script, run->settings, KEY(worker_setup));
}

/* A container has its own files, and uv and pixi are told of each run's folder. */
static bool can_share(const struct assignment *run)
{
    struct environment environment = environment_of(run->settings);
    const json_t *modules = spec_modules(run->settings);

    for (size_t i = 0; i < json_array_size(modules); i++)
        if (strchr(json_text_at(modules, i), '{'))
            return false;
    return run->shape.nodes == 1 && !spec_container(run->settings) && !environment.uv.activates &&
           !environment.pixi.activates;
}

static void await_while(pid_t pid, bool (*is_wanted)(void *context), void *context)
{
    AUTO_CLOSE children = signals_open((const int[]){SIGCHLD, 0});

    while (waitpid(pid, NULL, WNOHANG) == 0)
        if (!signals_wait(children, 1) && !is_wanted(context))
            process_tree_kill(NULL, 0);
}

void prelude_share(const struct assignment *run, bool (*is_wanted)(void *context), void *context)
{
    static struct shell_state state;
    AUTO_STRBUF common = {0};
    AUTO_STRBUF script = {0};
    AUTO_STRBUF report = {0};
    AUTO_FREE char *step = NULL;

    add_common_steps(&common, run);
    FILE *reports = common.length && can_share(run) ? tmpfile() : NULL;
    if (!reports)
        return;
    strbuf_format(&script, "%s%s", asset_prelude_sh, common.data);
    script_add_call(&script, WORDS("stint_report", own_program()));
    AUTO_FREE char *folder = plan_submit_folder(run->plan);
    setenv("STINT_PROJECT_DIR", plan_project(run->plan), true);
    pid_t pid = spawn(&(struct spawn){.argv = WORDS("bash", "-c", script.data),
                                      .cwd = folder,
                                      .out = STDIO_INHERIT,
                                      .err = STDIO_INHERIT,
                                      .extra = fileno(reports)},
                      NULL);
    if (pid > 0)
        await_while(pid, is_wanted, context);
    lseek(fileno(reports), 0, SEEK_SET);
    while (fd_read_some(fileno(reports), &report, 65536) > 0) {
    }
    fclose(reports);
    if (!prelude_read_report(&report, &state, &step))
        return;
    env_set(&state.env, SHARED_VARIABLE, hash_text(common.data).hex);
    environ = state.env.items;
    shell_state_apply(&state);
}

char *prelude_script(const struct assignment *run)
{
    const json_t *setup = spec_setup(run->settings);
    AUTO_STRBUF common = {0};
    struct strbuf script = {0};

    add_common_steps(&common, run);
    if (common.length && text_equal(getenv(SHARED_VARIABLE), hash_text(common.data).hex))
        strbuf_set_length(&common, 0);
    if (!json_array_size(setup) && !common.length)
        return NULL;
    strbuf_format(&script, "%s%s", asset_prelude_sh, strbuf_text(&common));
    add_env(&script, run);
    bool shares = json_array_size(setup) && has_shell_text(run->settings);
    if (shares)
        script_add_call(&script, WORDS("stint_note_variables"));
    add_lines(&script, run->settings, KEY(setup));
    if (shares)
        script_add_call(&script, WORDS("stint_share_variables", PRELUDE_VARIABLES));
    script_add_call(&script, WORDS("stint_report", own_program()));
    return strbuf_take(&script);
}

int prelude_load_modules(const json_t *settings, const json_t *params, struct strvec *env,
                         struct error *err)
{
    const json_t *modules = spec_modules(settings);
    CLEANUP(shell_state_free) struct shell_state state = {0};
    AUTO_STRBUF script = {0};
    AUTO_RESULT result = {0};
    AUTO_FREE char *step = NULL;

    if (!json_array_size(modules))
        return 0;
    strbuf_add_text(&script, "exec 3>&1 >&2\n");
    prelude_begin(&script, modules, params);
    script_add_call(&script, WORDS("stint_report", own_program()));
    struct command command = {
        .argv = WORDS("bash", "-c", script.data), .env = env, .timeout = MODULES_TIMEOUT};
    if (command_run(&command, &result, err) < 0)
        return error_wrap(err, "modules");
    if (!prelude_read_report(&result.out, &state, &step))
        return error_set(err, "%s ended the shell", step);
    strvec_free(env);
    strvec_add_all(env, strvec_words(&state.env));
    return 0;
}

void prelude_print_state(void)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    AUTO_JSON *state =
        json_pack("{sos[]}", "env", json_words((const char *const *)environ), "limits");
    AUTO_STRBUF line = {0};

    json_set_text(state, "cwd", cwd);
    json_set_long(state, "umask", umask(0));
    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
        getrlimit(resource, &limit);
        json_array_append_new(
            json_object_get(state, "limits"),
            json_pack("[II]", (json_int_t)limit.rlim_cur, (json_int_t)limit.rlim_max));
    }
    json_write_line(&line, state);
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

bool prelude_read_report(const struct strbuf *report, struct shell_state *state, char **step)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, strbuf_text(report), '\n');
    const char *last = lines.count > 1 ? lines.items[lines.count - 2] : "setup";
    AUTO_JSON *found = json_read(last, strlen(last));
    if (!json_object_get(found, "env")) {
        *step = xstrdup(last);
        return false;
    }
    strvec_free(&state->env);
    json_add_to_strvec(json_object_get(found, "env"), &state->env);
    if (json_get_text(found, "cwd"))
        string_replace(&state->cwd, xstrdup(json_get_text(found, "cwd")));
    state->umask = (mode_t)json_get_long(found, "umask");
    state->has_limits = true;
    for (size_t i = 0; i < RLIM_NLIMITS; i++) {
        const json_t *limit = json_array_get(json_object_get(found, "limits"), i);
        state->limits[i].rlim_cur = (rlim_t)json_integer_value(json_array_get(limit, 0));
        state->limits[i].rlim_max = (rlim_t)json_integer_value(json_array_get(limit, 1));
    }
    return true;
}
