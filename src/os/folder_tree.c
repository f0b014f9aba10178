/* The functions of folder.h that go through all that is below a folder. */
#include <errno.h>
#include <unistd.h>

#include "os/folder.h"
#include "os/path.h"
#include "os/pool.h"
#include "os/progress.h"

enum {
    NAMES_FOR_THREADS = 256,
    MOST_WIDE_FOLDERS = 2
};

void tree_walk(const char *path, tree_visitor *visit, void *context)
{
    AUTO_STRVEC names = {0};
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    visit(path, &info, context);
    if (S_ISDIR(info.st_mode))
        folder_list(path, &names, NULL);
    strvec_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        tree_walk(child, visit, context);
    }
}

typedef int path_task(const char *path, void *context, struct error *err);

struct children {
    const char *folder;
    struct strvec names;
    path_task *task;
    void *context;
    struct progress *progress;
};

static int do_child(size_t item, void *context, struct error *err)
{
    const struct children *all = context;
    AUTO_FREE char *path = path_join(all->folder, all->names.items[item]);

    progress_step(all->progress);
    return all->task(path, all->context, err);
}

/* Side by side, if there are many. A wide folder in a wide one must not square the threads. */
static int each_child(const char *folder, const char *doing, path_task *task, void *context,
                      struct error *err)
{
    static atomic_int wide_folders;
    AUTO_PROGRESS progress = {0};
    struct children all = {folder, .task = task, .context = context, .progress = &progress};
    int result = folder_list(folder, &all.names, err);
    bool is_wide = all.names.count >= NAMES_FOR_THREADS;
    bool has_threads = is_wide && wide_folders++ < MOST_WIDE_FOLDERS;

    progress.doing = has_threads ? doing : NULL;
    progress.total = all.names.count;
    if (result == 0)
        result =
            pool_try(all.names.count, has_threads ? POOL_MOST_WORKERS : 1, do_child, &all, err);
    wide_folders -= is_wide;
    strvec_free(&all.names);
    return result;
}

struct visit {
    tree_visitor *visit;
    void *context;
};

static int visit_tree(const char *path, void *context, struct error *err)
{
    const struct visit *how = context;
    struct stat info;

    (void)err;
    if (lstat(path, &info) < 0)
        return 0;
    how->visit(path, &info, how->context);
    if (S_ISDIR(info.st_mode))
        each_child(path, "counting files", visit_tree, context, NULL);
    return 0;
}

void tree_survey(const char *path, tree_visitor *visit, void *context)
{
    visit_tree(path, &(struct visit){visit, context}, NULL);
}

static int remove_tree(const char *path, void *unused, struct error *err)
{
    struct stat info;

    if (unlink(path) == 0 || errno == ENOENT)
        return 0;
    int cause = errno;
    if (lstat(path, &info) < 0 || !S_ISDIR(info.st_mode))
        return errno = cause, error_errno(err, "cannot remove %s", path);
    if ((info.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    if (each_child(path, "deleting", remove_tree, unused, err) < 0)
        return -1;
    return rmdir(path) < 0 && errno != ENOENT ? error_errno(err, "cannot remove %s", path) : 0;
}

int tree_remove(const char *path, struct error *err)
{
    struct stat info;

    /* On a disk that is read-only, unlink would not say so. */
    return lstat(path, &info) < 0 && errno == ENOENT ? 0 : remove_tree(path, NULL, err);
}

static void add_size(const char *path, const struct stat *info, void *total)
{
    (void)path;
    *(atomic_long *)total += S_ISREG(info->st_mode) ? info->st_size : 0;
}

long tree_size(const char *path)
{
    atomic_long total = 0;

    tree_survey(path, add_size, (void *)&total);
    return total;
}
