#include "environment/prepare.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "environment/cache.h"
#include "environment/prelude.h"
#include "environment/recipe.h"
#include "model/settings.h"
#include "model/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

extern const char asset_build_environment_sh[];

enum {
    PROBE_TIMEOUT = 300
};

struct environment_request {
    const struct stage_request *request;
    const json_t *settings;
    json_t *environment; /* The user's own, and in the end the built one too. */
    char *conda_file;
    struct strvec requirements;
    struct strvec names; /* Of those files, as the user wrote them. */
    struct recipe recipe;
};

static void environment_request_free(struct environment_request *wanted)
{
    json_decref(wanted->environment);
    string_replace(&wanted->conda_file, NULL);
    strvec_free(&wanted->requirements);
    strvec_free(&wanted->names);
    recipe_free(&wanted->recipe);
}

static bool is_conda_file(const char *path)
{
    const char *ending = strrchr(path, '.');

    return ending && words_find(WORDS(".yml", ".yaml", ".txt", ".lock"), ending) >= 0;
}

/* A flag's path counts from where it was typed, a file's from the project. NULL on failure. */
static char *locate(const struct environment_request *wanted, const char *key, const char *written,
                    struct error *err)
{
    const struct plan *plan = wanted->request->plan;
    bool is_flag = json_object_get(json_object_get(wanted->request->stage->layers, "flags"), key);
    AUTO_FREE char *base =
        path_join(plan_project(plan), is_flag ? json_get_text_or(plan->head, "subfolder", "") : "");
    AUTO_FREE char *expanded = template_expand_here(written, key, err);

    if (!expanded)
        return NULL;
    bool is_name = text_equal(key, "conda") && !strchr(expanded, '/') && *expanded != '.' &&
                   !is_conda_file(expanded);
    return is_name ? TAKE(expanded) : path_absolute(base, expanded);
}

/* An image, a node's own disk or an earlier stage may have what this machine lacks. */
static bool must_exist_here(const struct environment_request *wanted, const char *path)
{
    return !json_object_get(wanted->settings, "container") && !wanted->request->follows_others &&
           (!settings_on_slurm(wanted->settings) ||
            path_below(plan_project(wanted->request->plan), path));
}

static int choose_base(struct environment_request *wanted, struct error *err)
{
    const char *key = json_get_text(wanted->settings, "conda") ? "conda" : "venv";
    const char *written = json_get_text_or(wanted->settings, key, "");
    bool is_conda = text_equal(key, "conda");

    if (is_conda && json_get_text(wanted->settings, "venv"))
        return error_usage(err, "conda and venv are both set; keep one");
    if (!*written)
        return 0;
    AUTO_FREE char *path = locate(wanted, key, written, err);
    if (!path)
        return -1;
    if (is_conda && is_conda_file(path)) {
        strvec_add(&wanted->names, written);
        wanted->conda_file = TAKE(path);
        return 0;
    }
    if (!is_conda && !file_exists(path) &&
        json_array_size(json_object_get(wanted->settings, "requirements"))) {
        note("there is no %s, so the environment holds the requirements alone", written);
        return 0;
    }
    AUTO_FREE char *mark = path_join(path, is_conda ? "conda-meta" : "bin/python");
    if (*path == '/' && !file_exists(mark) && must_exist_here(wanted, path))
        return error_usage(err, "%s: there is no %s environment at %s; create it, or %s", key,
                           is_conda ? "conda" : "virtual", path,
                           is_conda ? "name a .yml file to build it from"
                                    : "set requirements to have one built");
    json_set_text(wanted->environment, key, path);
    return 0;
}

static int read_recipe(struct environment_request *wanted, struct error *err)
{
    const struct stage_request *request = wanted->request;
    const json_t *requirements = json_object_get(wanted->settings, "requirements");

    if (json_object_get(wanted->settings, "container"))
        return error_usage(err, "%s cannot be installed into a container; add them to its image",
                           wanted->conda_file ? "a conda file's packages" : "requirements");
    if (wanted->conda_file &&
        recipe_add_conda_file(&wanted->recipe, request, wanted->conda_file, err) < 0)
        return error_wrap(err, "conda");
    for (size_t i = 0; i < json_array_size(requirements); i++) {
        char *path = locate(wanted, "requirements", json_text_at(requirements, i), err);
        if (!path)
            return -1;
        strvec_add_owned(&wanted->requirements, path);
        strvec_add(&wanted->names, json_text_at(requirements, i));
        if (recipe_add_requirements(&wanted->recipe, request, path, plan_project(request->plan),
                                    err) < 0)
            return error_wrap(err, "requirements");
    }
    return 0;
}

static void begin_script(struct strbuf *script, const struct environment_request *wanted)
{
    prelude_begin(script, json_object_get(wanted->settings, "modules"), wanted->environment, NULL);
    strbuf_add_text(script, asset_build_environment_sh);
}

/* The last word of a call, or the end of its list. */
static const char *layered(const struct environment_request *wanted)
{
    return json_object_size(wanted->environment) ? "layered" : NULL;
}

/* A virtual environment is only good for the Python that made it. */
static int identify_python(struct environment_request *wanted, const struct strvec *env,
                           struct error *err)
{
    AUTO_STRBUF script = {0};
    AUTO_RESULT result = {0};

    strbuf_add_text(&script, "exec 3>/dev/null 4>&1 >&2\n");
    begin_script(&script, wanted);
    prelude_add_call(&script, WORDS("stint_describe_python", layered(wanted)));
    struct command command = {
        .argv = WORDS("bash", "-c", script.data), .env = env, .cwd = "/", .timeout = PROBE_TIMEOUT};
    if (command_run(&command, &result, err) < 0)
        return error_usage(err, "requirements: cannot start the Python to install them for: %s",
                           err->message);
    strbuf_add_text(&wanted->recipe.identity, strbuf_text(&result.out));
    return 0;
}

static void add_pip(struct strbuf *script, const char *prefix, const char *work, const char *base,
                    const char *const *files)
{
    AUTO_STRVEC words = {0};

    if (!*files)
        return;
    strvec_add_all(&words, WORDS("stint_pip", prefix, base,
                                 files[1] ? "the requirements" : path_name(*files)));
    for (; *files; files++) {
        strvec_add(&words, "-r");
        strvec_add_owned(&words, recipe_copy_path(work, *files));
    }
    prelude_add_call(script, strvec_words(&words));
}

static char *build_script(const char *prefix, const char *work, const void *context,
                          struct error *err)
{
    const struct environment_request *wanted = context;
    struct strbuf script = {0};

    if (recipe_write(&wanted->recipe, work, err) < 0)
        return NULL;
    begin_script(&script, wanted);
    if (wanted->conda_file) {
        AUTO_FREE char *copy = recipe_copy_path(work, wanted->conda_file);
        AUTO_FREE char *folder = path_parent(wanted->conda_file);
        prelude_add_call(&script, WORDS("stint_create_conda", prefix, copy));
        prelude_add_call(&script, WORDS("stint_built", "conda", prefix));
        add_pip(&script, prefix, work, folder, WORDS(wanted->recipe.pip_section));
    } else {
        prelude_add_call(&script, WORDS("stint_create_venv", prefix, layered(wanted)));
        prelude_add_call(&script, WORDS("stint_built", "venv", prefix));
    }
    add_pip(&script, prefix, work, plan_project(wanted->request->plan),
            strvec_words(&wanted->requirements));
    return strbuf_take(&script);
}

static int obtain(struct environment_request *wanted, struct error *err)
{
    const json_t *modules = json_object_get(wanted->settings, "modules");
    struct strbuf *identity = &wanted->recipe.identity;
    AUTO_FREE char *what = strvec_join(&wanted->names, " and ");
    AUTO_STRVEC env = {0};
    struct utsname machine = {0};

    if (wanted->request->dry_run) {
        note("the environment for %s would be built, unless it already is", what);
        return 0;
    }
    /* pip must not count what only this shell can see as installed, nor install elsewhere. */
    env_inherit(&env);
    env_remove(&env, WORDS("PYTHONPATH", "PIP_PREFIX", "PIP_TARGET", "PIP_REQUIRE_VIRTUALENV"),
               NULL);
    env_set(&env, "PYTHONNOUSERSITE", "1");
    env_set(&env, "PIP_USER", "0");
    uname(&machine);
    strbuf_format(identity, "%s %s\n", wanted->conda_file ? "conda" : "venv", machine.machine);
    for (size_t i = 0; i < json_array_size(modules); i++)
        strbuf_format(identity, "module %s\n", json_text_at(modules, i));
    if (!wanted->conda_file && identify_python(wanted, &env, err) < 0)
        return -1;

    struct hash key = hash_text(identity->data);
    struct environment_build build = {what, build_script, wanted, &env};
    AUTO_FREE char *prefix = environment_obtain(wanted->request->store, &key, &build, err);
    if (!prefix)
        return -1;
    json_set_text(wanted->environment, "built", prefix);
    json_set_text(wanted->environment, "kind", wanted->conda_file ? "conda" : "venv");
    json_set_text(wanted->environment, "key", key.hex);
    return 0;
}

int environment_prepare(const struct stage_request *request, struct error *err)
{
    CLEANUP(environment_request_free)
    struct environment_request wanted = {
        .request = request, .settings = request->stage->settings, .environment = json_object()};

    json_object_del(request->resolved, "environment");
    if (choose_base(&wanted, err) < 0)
        return -1;
    if ((wanted.conda_file || json_array_size(json_object_get(wanted.settings, "requirements"))) &&
        (read_recipe(&wanted, err) < 0 || obtain(&wanted, err) < 0))
        return -1;
    if (json_object_size(wanted.environment))
        json_object_set(request->resolved, "environment", wanted.environment);
    return 0;
}
