#include "plugins/environment/kind.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/path.h"

const char *request_keep(struct environment_request *wanted, const char *text)
{
    json_t *copy = json_text(text);

    json_array_append_new(wanted->kept, copy);
    return json_string_value(copy);
}

char *request_locate(const struct environment_request *wanted, const char *key, const char *written,
                     struct error *err)
{
    const struct plan *plan = wanted->request->plan;
    bool is_flag = json_object_get(json_object_get(wanted->request->stage->layers, "flags"), key);
    AUTO_FREE char *base = is_flag ? plan_submit_folder(plan) : xstrdup(plan_project(plan));
    AUTO_FREE char *expanded = template_expand_here(written, key, err);

    if (!expanded)
        return NULL;
    bool is_name = text_equal(key, KEY(conda)) && !strchr(expanded, '/') && *expanded != '.' &&
                   !is_conda_file(expanded);
    return is_name ? TAKE(expanded) : path_absolute(base, expanded);
}

bool is_conda_file(const char *path)
{
    const char *ending = strrchr(path, '.');

    return ending && words_find(WORDS(".yml", ".yaml", ".txt", ".lock"), ending) >= 0;
}

void request_identify_site(const struct environment_request *wanted, const char *kind,
                           struct strbuf *identity)
{
    const json_t *modules = spec_modules(wanted->settings);
    struct utsname machine = {0};

    uname(&machine);
    strbuf_format(identity, "%s %s\n", kind, machine.machine);
    for (size_t i = 0; i < json_array_size(modules); i++)
        strbuf_format(identity, "module %s\n", json_text_at(modules, i));
}

void installer_variables(struct strvec *env)
{
    env_inherit(env);
    env_remove(env,
               WORDS("PYTHONPATH", "PIP_PREFIX", "PIP_TARGET", "PIP_REQUIRE_VIRTUALENV",
                     "UV_PROJECT*", "UV_WORKING_DIR*", "UV_NO_EDITABLE", "UV_NO_INSTALL_*",
                     "PIXI_PROJECT_*", "PIXI_ENVIRONMENT_*", "PIXI_IN_SHELL", "PIXI_NO_INSTALL"),
               NULL);
    env_set(env, "PYTHONNOUSERSITE", "1");
    env_set(env, "PIP_USER", "0");
}

void script_add_call(struct strbuf *script, const char *const *words)
{
    AUTO_FREE char *line = shell_join(words);

    strbuf_format(script, "%s\n", line);
}

bool setting_is_on(const json_t *settings, const char *key)
{
    return words_find(WORDS("", "false"), json_get_text_or(settings, key, "")) < 0;
}
