#include "plugins/environment/pixi.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "plugins/environment/locked.h"

static void add_option(struct tool_demand *demand, const char *kind, const char *value)
{
    AUTO_FREE char *option = xformat("%s=%s", kind, value);

    strvec_add_unique(&demand->options, option);
}

/* The options are for stint_build_pixi: env=NAME, or task=NAME where pixi chooses by the task. */
static void read_call(const char *const *words, struct tool_demand *demand)
{
    const char *verb = NULL;
    const char *name = NULL;

    for (const char *value; *words && (**words == '-' || !verb); words++) {
        if (**words != '-')
            verb = *words;
        else if ((value = option_take(&words, WORDS("--manifest-path", "-m"))))
            string_replace(&demand->folder, path_absolute(demand->folder, value));
        else if ((value = option_take(&words, WORDS("--environment", "-e"))))
            name = value;
        else if (words_find(WORDS("--as-is", "--no-install"), *words) >= 0)
            demand->keeps = true;
    }
    demand->runs = verb && words_find(WORDS("run", "r", "shell-hook"), verb) >= 0;
    if (demand->runs && !name && *words && !strpbrk(*words, "${` /"))
        add_option(demand, "task", *words);
    else if (demand->runs)
        add_option(demand, "env", name ? name : "default");
    if (verb && words_find(WORDS("install", "i", "reinstall", "add", "remove", "update", "clean"),
                           verb) >= 0)
        demand->manages = true;
}

static int prepare(struct environment_request *wanted, struct error *err)
{
    const struct locked_tool pixi = {.name = "pixi",
                                     .lock = "pixi.lock",
                                     .manifests = WORDS("pixi.toml", "pyproject.toml"),
                                     .own_folder = ".pixi",
                                     .variables = WORDS("PIXI_FROZEN"),
                                     .read_call = read_call};
    const char *name = spec_pixi_env(wanted->settings) ?: "default";
    AUTO_FREE char *option =
        setting_is_on(wanted->settings, KEY(pixi)) ? xformat("env=%s", name) : NULL;

    if (locked_prepare(&pixi, wanted, WORDS(option), &wanted->found.pixi, err) < 0)
        return -1;
    wanted->found.pixi.name = wanted->found.pixi.activates ? name : NULL;
    return 0;
}

static int link_built(const char *from, const char *to, const char *name, struct error *err)
{
    AUTO_FREE char *target = path_join(from, name);
    AUTO_FREE char *path = path_join(to, name);

    if (file_exists(target) && symlink(target, path) < 0 && errno != EEXIST)
        return error_errno(err, "cannot link %s", path);
    return 0;
}

/* pixi looks for an environment nowhere but beside the manifest, and cannot move one. */
static int lead_to_built(const struct locked_project *pixi, const struct assignment *run,
                         struct error *err)
{
    AUTO_FREE char *root = path_join(run->folder, pixi->root);
    AUTO_FREE char *own = path_join(root, ".pixi");
    AUTO_FREE char *built_root = path_join(pixi->source, pixi->root);
    AUTO_FREE char *built = path_join(built_root, ".pixi");

    locked_drop_links(pixi, run);
    if (folder_make(own, err) < 0 || link_built(built, root, "pixi.lock", err) < 0)
        return -1;
    for (const char *const *name = WORDS("envs", "config.toml", ".gitignore"); *name; name++)
        if (link_built(built, own, *name, err) < 0)
            return -1;
    return 0;
}

static int enter(const struct environment *environment, const struct assignment *run,
                 struct strvec *env, struct error *err)
{
    const struct locked_project *pixi = &environment->pixi;

    /* Those of a `pixi shell` name the live project. */
    if (pixi->use)
        env_remove(env, WORDS("PIXI_PROJECT_*", "PIXI_ENVIRONMENT_*", "PIXI_IN_SHELL"), NULL);
    if (pixi->use == LOCKED_PRIVATE) {
        locked_drop_links(pixi, run);
    } else if (pixi->use) {
        env_set(env, "PIXI_NO_INSTALL", "true");
        env_set(env, "PIXI_FROZEN", "true");
        env_set(env, "PIXI_LOCKED", NULL);
    }
    if (pixi->use != LOCKED_BUILT)
        return 0;
    if (locked_enter_built(pixi, run, env, err) < 0)
        return -1;
    AUTO_FREE char *root = path_join(run->frozen ? run->folder : pixi->source, pixi->root);
    if (pixi->activates)
        env_set(env, "PIXI_PROJECT_ROOT", root);
    return run->frozen ? lead_to_built(pixi, run, err) : 0;
}

static void activate(const struct environment *environment, struct strbuf *script)
{
    if (environment->pixi.activates)
        script_add_call(script, WORDS("stint_pixi", environment->pixi.name));
}

const struct environment_kind pixi_kind = {prepare, enter, activate};
