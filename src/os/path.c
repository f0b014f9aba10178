#include "os/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/strvec.h"
#include "base/text.h"
#include "os/file.h"

char *path_join(const char *folder, const char *name)
{
    if (*name == '/' || !*folder)
        return xstrdup(name);
    return xformat("%s%s%s", folder, !*name || text_ends_with(folder, "/") ? "" : "/", name);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? xstrndup(path, slash == path ? 1 : (size_t)(slash - path)) : xstrdup(".");
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_normalize(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_STRVEC kept = {0};

    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..") && kept.count)
            strvec_remove(&kept, kept.count - 1);
        else if (words_find(WORDS("", ".", ".."), part) < 0)
            strvec_add(&kept, part);
    }
    AUTO_FREE char *joined = strvec_join(&kept, "/");
    return xformat("/%s", joined);
}

char *path_absolute(const char *base, const char *path)
{
    const char *home = getenv("HOME");
    bool in_home = home && (text_equal(path, "~") || text_after(path, "~/"));
    AUTO_FREE char *joined = in_home ? xformat("%s%s", home, path + 1) : path_join(base, path);

    return path_normalize(joined);
}

const char *path_below(const char *folder, const char *path)
{
    const char *rest = text_after(path, folder);

    if (!rest || !*rest || text_ends_with(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_stays_inside(const char *path)
{
    AUTO_FREE char *wrapped = xformat("/%s/", path);

    return *path != '/' && !strstr(wrapped, "/../");
}

char *path_find_upwards(const char *start, const char *name)
{
    AUTO_FREE char *folder = xstrdup(start);

    for (;;) {
        AUTO_FREE char *candidate = path_join(folder, name);
        if (file_exists(candidate))
            return TAKE(folder);
        if (strlen(folder) <= 1)
            return NULL;
        string_replace(&folder, path_parent(folder));
    }
}

char *path_find_program(const char *program)
{
    return path_search(program, getenv("PATH"));
}

char *path_search(const char *program, const char *search)
{
    AUTO_STRVEC folders = {0};

    if (strchr(program, '/'))
        return xstrdup(program);
    strvec_split(&folders, search ? search : "/usr/local/bin:/usr/bin:/bin", ':');
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *candidate = path_join(folders.items[i], program);
        if (access(candidate, X_OK) == 0 && !file_is_folder(candidate))
            return TAKE(candidate);
    }
    return NULL;
}
