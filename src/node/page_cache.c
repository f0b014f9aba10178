#include "node/page_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"

static void evict(const char *path, const struct stat *info, void *count)
{
    struct stat target;

    /* A staged dataset is partly links to its source. */
    if (S_ISDIR(info->st_mode) || stat(path, &target) < 0 || !S_ISREG(target.st_mode))
        return;
    AUTO_CLOSE fd = file_open(path, O_RDONLY, 0);
    /* Pages that a copy has just written stay until they are on disk. */
    fdatasync(fd);
    *(long *)count += posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0;
}

long page_cache_evict_data(const struct strvec *env)
{
    long count = 0;

    for (size_t i = 0; i < env->count; i++) {
        const char *equals =
            text_after(env->items[i], "STINT_DATA_") ? strchr(env->items[i], '=') : NULL;
        AUTO_FREE char *folder = equals ? realpath(equals + 1, NULL) : NULL;
        if (folder)
            tree_walk(folder, evict, &count);
    }
    return count;
}
