#include "os/environment.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

void env_inherit(struct strvec *env)
{
    strvec_add_all(env, (const char *const *)environ);
}

static size_t position_of(const struct strvec *env, const char *name)
{
    size_t length = strlen(name);
    size_t at = 0;

    while (at < env->count &&
           (strncmp(env->items[at], name, length) != 0 || env->items[at][length] != '='))
        at++;
    return at;
}

const char *env_get(const struct strvec *env, const char *name)
{
    size_t at = position_of(env, name);

    return at < env->count ? env->items[at] + strlen(name) + 1 : NULL;
}

void env_set(struct strvec *env, const char *name, const char *value)
{
    size_t at = position_of(env, name);

    if (value)
        strvec_format(env, "%s=%s", name, value);
    if (at + (value != NULL) < env->count)
        strvec_remove(env, at);
}

void env_set_number(struct strvec *env, const char *name, long value)
{
    AUTO_FREE char *text = xformat("%ld", value);

    env_set(env, name, text);
}

void env_set_all(struct strvec *env, const struct strvec *more)
{
    for (size_t i = 0; i < more->count; i++) {
        AUTO_FREE char *name = xstrdup(more->items[i]);
        char *value = name;
        strsep(&value, "=");
        env_set(env, name, value);
    }
}

static void remove_where(struct strvec *env, const char *const *patterns, bool matches,
                         const char *const *spared)
{
    for (size_t i = env->count; i-- > 0;) {
        AUTO_FREE char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
        const char *const *pattern = patterns;
        while (*pattern && fnmatch(*pattern, name, 0) != 0)
            pattern++;
        if ((*pattern != NULL) == matches && !(spared && words_find(spared, name) >= 0))
            strvec_remove(env, i);
    }
}

void env_keep(struct strvec *env, const char *const *patterns)
{
    remove_where(env, patterns, false, NULL);
}

void env_remove(struct strvec *env, const char *const *patterns, const char *const *spared)
{
    remove_where(env, patterns, true, spared);
}

const char *env_own(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

long env_own_number(const char *name, long fallback)
{
    const char *text = env_own(name);
    long value;

    return text && number_parse(text, &value) ? value : fallback;
}
