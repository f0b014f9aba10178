#include "plugins/environment/packages.h"

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "plugins/environment/cache.h"
#include "plugins/environment/recipe.h"

enum {
    PROBE_TIMEOUT = 300
};

struct packages {
    struct environment_request *wanted;
    const struct stage_request *request;
    const json_t *settings;
    char *conda_file;
    struct strvec requirements;
    struct strvec names; /* Of those files, as the user wrote them. */
    struct recipe recipe;
};

static void packages_free(struct packages *packages)
{
    string_replace(&packages->conda_file, NULL);
    strvec_free(&packages->requirements);
    strvec_free(&packages->names);
    recipe_free(&packages->recipe);
}

/* An image, a node's own disk or an earlier stage may have what this machine lacks. */
static bool must_exist_here(const struct packages *packages, const char *path)
{
    return !spec_container(packages->settings) && !packages->request->follows_others &&
           (!platform_of(packages->settings)->is_cluster ||
            path_below(plan_project(packages->request->plan), path));
}

static int choose_base(struct packages *packages, struct error *err)
{
    const char *key = spec_conda(packages->settings) ? "conda" : "venv";
    const char *written = json_get_text_or(packages->settings, key, "");
    bool is_conda = text_equal(key, KEY(conda));

    if (!*written)
        return 0;
    AUTO_FREE char *path = request_locate(packages->wanted, key, written, err);
    if (!path)
        return -1;
    if (is_conda && is_conda_file(path)) {
        strvec_add(&packages->names, written);
        packages->conda_file = TAKE(path);
        return 0;
    }
    if (!is_conda && !file_exists(path) && json_array_size(spec_requirements(packages->settings))) {
        note("there is no %s, so the environment holds the requirements alone", written);
        return 0;
    }
    AUTO_FREE char *mark = path_join(path, is_conda ? "conda-meta" : "bin/python");
    if (*path == '/' && !file_exists(mark) && must_exist_here(packages, path))
        return error_usage(err, "%s: there is no %s environment at %s; create it, or %s", key,
                           is_conda ? "conda" : "virtual", path,
                           is_conda ? "name a .yml file to build it from"
                                    : "set requirements to have one built");
    struct environment *found = &packages->wanted->found;
    *(is_conda ? &found->conda : &found->venv) = request_keep(packages->wanted, path);
    return 0;
}

static int read_recipe(struct packages *packages, struct error *err)
{
    const struct stage_request *request = packages->request;
    const json_t *requirements = spec_requirements(packages->settings);

    if (spec_container(packages->settings))
        return error_usage(err, "%s cannot be installed into a container; add them to its image",
                           packages->conda_file ? "a conda file's packages" : "requirements");
    if (packages->conda_file &&
        recipe_add_conda_file(&packages->recipe, request, packages->conda_file, err) < 0)
        return error_wrap(err, "conda");
    for (size_t i = 0; i < json_array_size(requirements); i++) {
        char *path =
            request_locate(packages->wanted, KEY(requirements), json_text_at(requirements, i), err);
        if (!path)
            return -1;
        strvec_add_owned(&packages->requirements, path);
        strvec_add(&packages->names, json_text_at(requirements, i));
        if (recipe_add_requirements(&packages->recipe, request, path, plan_project(request->plan),
                                    err) < 0)
            return error_wrap(err, "requirements");
    }
    return 0;
}

static void activate(const struct environment *environment, struct strbuf *script)
{
    if (environment->conda)
        script_add_call(script, WORDS("stint_conda", environment->conda));
    if (environment->venv)
        script_add_call(script, WORDS("stint_venv", environment->venv));
    if (environment->built && environment->kind)
        script_add_call(script, WORDS("stint_built", environment->kind, environment->built));
}

static void begin_script(struct strbuf *script, const struct packages *packages)
{
    strbuf_add_text(script, packages->wanted->preamble);
    activate(&packages->wanted->found, script);
}

/* The last word of a call, or the end of its list. */
static const char *layered(const struct packages *packages)
{
    return packages->wanted->found.conda || packages->wanted->found.venv ? "layered" : NULL;
}

/* A virtual environment is only good for the Python that made it. */
static int identify_python(struct packages *packages, const struct strvec *env, struct error *err)
{
    AUTO_STRBUF script = {0};
    AUTO_RESULT result = {0};

    strbuf_add_text(&script, "exec 3>/dev/null 4>&1 >&2\n");
    begin_script(&script, packages);
    script_add_call(&script, WORDS("stint_describe_python", layered(packages)));
    struct command command = {
        .argv = WORDS("bash", "-c", script.data), .env = env, .cwd = "/", .timeout = PROBE_TIMEOUT};
    if (command_run(&command, &result, err) < 0)
        return error_usage(err, "requirements: cannot start the Python to install them for: %s",
                           err->message);
    strbuf_add_text(&packages->recipe.identity, strbuf_text(&result.out));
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
    script_add_call(script, strvec_words(&words));
}

static char *build_script(const char *prefix, const char *work, const void *context,
                          struct error *err)
{
    const struct packages *packages = context;
    struct strbuf script = {0};

    if (recipe_write(&packages->recipe, work, err) < 0)
        return NULL;
    begin_script(&script, packages);
    if (packages->conda_file) {
        AUTO_FREE char *copy = recipe_copy_path(work, packages->conda_file);
        AUTO_FREE char *folder = path_parent(packages->conda_file);
        script_add_call(&script, WORDS("stint_create_conda", prefix, copy));
        script_add_call(&script, WORDS("stint_built", "conda", prefix));
        add_pip(&script, prefix, work, folder, WORDS(packages->recipe.pip_section));
    } else {
        script_add_call(&script, WORDS("stint_create_venv", prefix, layered(packages)));
        script_add_call(&script, WORDS("stint_built", "venv", prefix));
    }
    add_pip(&script, prefix, work, plan_project(packages->request->plan),
            strvec_words(&packages->requirements));
    return strbuf_take(&script);
}

static int obtain(struct packages *packages, struct error *err)
{
    struct environment *found = &packages->wanted->found;
    const char *kind = packages->conda_file ? "conda" : "venv";
    struct strbuf *identity = &packages->recipe.identity;
    AUTO_FREE char *what = strvec_join(&packages->names, " and ");
    AUTO_STRVEC env = {0};

    if (packages->request->dry_run) {
        note("the environment for %s would be built, unless it already is", what);
        return 0;
    }
    installer_variables(&env);
    request_identify_site(packages->wanted, kind, identity);
    if (!packages->conda_file && identify_python(packages, &env, err) < 0)
        return -1;

    struct hash key = hash_text(identity->data);
    struct environment_build build = {what, build_script, packages, &env};
    AUTO_FREE char *prefix = environment_obtain(packages->request->store, &key, &build, err);
    if (!prefix)
        return -1;
    found->built = request_keep(packages->wanted, prefix);
    found->kind = kind;
    found->key = request_keep(packages->wanted, key.hex);
    return 0;
}

static int prepare(struct environment_request *wanted, struct error *err)
{
    CLEANUP(packages_free)
    struct packages packages = {
        .wanted = wanted, .request = wanted->request, .settings = wanted->settings};
    bool has_lock =
        setting_is_on(wanted->settings, KEY(uv)) || setting_is_on(wanted->settings, KEY(pixi));

    if (choose_base(&packages, err) < 0)
        return -1;
    if (has_lock || (!packages.conda_file && !json_array_size(spec_requirements(wanted->settings))))
        return 0;
    return read_recipe(&packages, err) < 0 ? -1 : obtain(&packages, err);
}

const struct environment_kind packages_kind = {.prepare = prepare, .activate = activate};
