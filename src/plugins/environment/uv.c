#include "plugins/environment/uv.h"

#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/path.h"
#include "plugins/environment/locked.h"

/* Options of `uv run` that `uv sync` must be given too. */
static const char *const choosing[] = {
    "--extra",     "--no-extra", "--group",      "--no-group", "--only-group",
    "--package",   "--python",   "-p",           "--index",    "--default-index",
    "--index-url", "-i",         "--find-links", "-f",         "--extra-index-url",
    NULL};
static const char *const choosing_alone[] = {"--all-extras",
                                             "--no-dev",
                                             "--only-dev",
                                             "--all-groups",
                                             "--no-default-groups",
                                             "--all-packages",
                                             "--no-sources",
                                             "--no-build-isolation",
                                             "--frozen",
                                             "--locked",
                                             "--offline",
                                             "--no-index",
                                             NULL};
/* The other usual ones with a value, which must not be taken for the command. */
static const char *const valued[] = {
    "--with",     "-w",          "--with-editable", "--with-requirements",
    "--env-file", "--cache-dir", "--link-mode",     "--config-file",
    "--color",    NULL};

static void add_option(struct tool_demand *demand, const char *name, const char *value)
{
    AUTO_FREE char *option =
        strchr(name, '=') || !value ? xstrdup(name) : xformat("%s=%s", name, value);

    strvec_add_unique(&demand->options, option);
}

static void read_call(const char *const *words, struct tool_demand *demand)
{
    const char *verb = NULL;
    bool is_apart = false;

    for (const char *value; *words && (**words == '-' || !verb); words++) {
        const char *word = *words;
        if (*word != '-')
            verb = word;
        else if ((value = option_take(&words, WORDS("--project", "--directory"))))
            string_replace(&demand->folder, path_absolute(demand->folder, value));
        else if (option_take(&words, valued) || !text_equal(verb, "run"))
            continue;
        else if ((value = option_take(&words, choosing)) || words_find(choosing_alone, word) >= 0)
            add_option(demand, word, value);
        else if (words_find(WORDS("--no-sync", "--active"), word) >= 0)
            demand->keeps = true;
        else if (words_find(WORDS("--no-project", "--script", "-s"), word) >= 0)
            is_apart = true;
        else if (text_equal(word, "--isolated"))
            demand->manages = true;
    }
    demand->runs = text_equal(verb, "run") && !is_apart;
    /* Inside a run it is ours. */
    demand->keeps = demand->keeps || (env_own("UV_NO_SYNC") && !env_own("STINT_RUN_ID"));
    if (verb && words_find(WORDS("sync", "add", "remove", "venv"), verb) >= 0)
        demand->manages = true;
}

static int prepare(struct environment_request *wanted, struct error *err)
{
    const struct locked_tool uv = {.name = "uv",
                                   .lock = "uv.lock",
                                   .manifests = WORDS("pyproject.toml"),
                                   .own_folder = ".venv",
                                   .moving_variable = "UV_PROJECT_ENVIRONMENT",
                                   .variables = WORDS("UV_PYTHON", "UV_FROZEN", "UV_NO_DEV",
                                                      "UV_NO_GROUP", "UV_NO_DEFAULT_GROUPS"),
                                   .read_call = read_call};
    AUTO_STRVEC options = {0};

    json_add_to_strvec(spec_uv_args(wanted->settings), &options);
    return locked_prepare(&uv, wanted, strvec_words(&options), &wanted->found.uv, err);
}

static int enter(const struct environment *environment, const struct assignment *run,
                 struct strvec *env, struct error *err)
{
    const struct locked_project *uv = &environment->uv;

    if (uv->use == LOCKED_PRIVATE) {
        locked_drop_links(uv, run);
        /* An image may name its own. */
        if (!spec_container(run->settings))
            env_remove(env, WORDS("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"), NULL);
    } else if (uv->use) {
        env_set(env, "UV_NO_SYNC", "1");
    }
    if (uv->use != LOCKED_BUILT)
        return 0;
    AUTO_FREE char *venv = path_join(uv->prefix, "venv");
    env_set(env, "UV_PROJECT_ENVIRONMENT", venv);
    return locked_enter_built(uv, run, env, err);
}

static void activate(const struct environment *environment, struct strbuf *script)
{
    if (!environment->uv.activates)
        return;
    AUTO_FREE char *venv = path_join(environment->uv.prefix, "venv");
    script_add_call(script, WORDS("stint_built", "venv", venv));
}

const struct environment_kind uv_kind = {prepare, enter, activate};
