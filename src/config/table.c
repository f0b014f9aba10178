#include "config/table.h"

#include <string.h>

#include "base/text.h"
#include "core/framework.h"

const struct setting setting_table[] = {
#define SETTING(name, group, type, ...) {#name, group, VALUE_##type, __VA_ARGS__},
#define DERIVED(name, type)
#include "core/setting_list.h"
    {0},
};

const struct setting *setting_find(const char *name)
{
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (text_equal(setting->name, name))
            return setting;
    return NULL;
}

char *setting_flag(const char *name)
{
    char *flag = xformat("--%s", name);

    for (char *c = flag; (c = strchr(c, '_'));)
        *c = '-';
    return flag;
}

char *setting_key(const char *name, size_t length)
{
    char *key = xstrndup(name, length);

    for (char *c = key; (c = strchr(c, '-'));)
        *c = '_';
    return key;
}

char *setting_advice(const char *name, const struct strvec *options)
{
    bool as_flag = options;
    AUTO_STRVEC names = {0};

    if (text_after(name + strspn(name, "-"), "ntasks") || text_equal(name, "-n"))
        return xformat("; stint starts the ranks itself, so use %s",
                       as_flag ? "--nproc-per-node" : "nproc_per_node");
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (!as_flag || !(setting->traits & NO_FLAG))
            strvec_add_owned(&names,
                             as_flag ? setting_flag(setting->name) : xstrdup(setting->name));
    if (options)
        strvec_add_all(&names, strvec_words(options));
    return suggestion(name, strvec_words(&names));
}
