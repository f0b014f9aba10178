#include "store/relocation.h"

#include <string.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/records.h"

/* Where `runs_dir` is now, going by the folder `root` that must be in it; or NULL. */
static char *find_runs_dir(const char *home, const char *runs_dir, const char *root)
{
    for (const char *tail = runs_dir + strlen(runs_dir); tail > runs_dir;) {
        if (*--tail != '/')
            continue;
        AUTO_FREE char *moved = path_join(home, tail + 1);
        if (folder_has(moved, root))
            return TAKE(moved);
    }
    return NULL;
}

static void rebase(json_t *object, const char *key, const char *from, const char *to)
{
    const char *rest = path_below(from, json_get_text_or(object, key, ""));
    AUTO_FREE char *moved = rest ? path_join(to, rest) : NULL;

    json_set_text(object, key, moved);
}

void plan_follow_store(struct plan *plan, const char *home)
{
    AUTO_FREE char *recorded = xstrdup(plan_runs_dir(plan));
    AUTO_FREE char *root = path_below(home, recorded) ? NULL : runs_root(plan);
    AUTO_FREE char *moved =
        root && !file_exists(root) ? find_runs_dir(home, recorded, path_name(root)) : NULL;
    const char *key;
    json_t *reused;

    if (!moved)
        return;
    json_set_text(plan->head, "runs_dir", moved);
    json_object_foreach (json_object_get(plan->head, "reused"), key, reused)
        rebase(reused, "dir", recorded, moved);
}
