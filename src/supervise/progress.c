#include "supervise/progress.h"

#include <stdlib.h>

#include "metrics/metrics.h"
#include "os/file.h"
#include "os/folder.h"

/* A folder's own time changes with every temporary file, so only what it holds counts. */
static void add_stamp(const char *path, const struct stat *info, void *text)
{
    if (!S_ISDIR(info->st_mode))
        strbuf_format(text, "%s %ld %ld.%ld\n", path, info->st_size, info->st_mtim.tv_sec,
                      info->st_mtim.tv_nsec);
}

struct hash checkpoint_stamp(const struct assignment *run)
{
    AUTO_FREE char *path = assignment_path(run, "checkpoint");
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    AUTO_STRBUF text = {0};

    if (!path)
        return (struct hash){0};
    if (real)
        tree_walk(real, add_stamp, &text);
    return hash_text(strbuf_text(&text));
}

struct hash progress_stamp(const struct assignment *run)
{
    AUTO_FREE char *metrics = metrics_path(run->records);
    AUTO_FREE char *text = xformat("%s %ld", checkpoint_stamp(run).hex, file_size(metrics));

    return hash_text(text);
}
