#include "plugins/data/cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "plugins/data/disk.h"
#include "plugins/data/hold.h"

/* "ROOT/data/BOOT-" */
static char *this_boot_prefix(const char *root)
{
    AUTO_FREE char *boot = file_read_text("/proc/sys/kernel/random/boot_id");

    return xformat("%s/data/%.8s-", root, boot ? boot : "");
}

static char *source_folder(const char *root, const char *source)
{
    AUTO_FREE char *prefix = this_boot_prefix(root);

    return xformat("%s%.16s", prefix, hash_text(source).hex);
}

static void add_children(const char *folder, struct strvec *paths)
{
    AUTO_STRVEC names = {0};

    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        strvec_add_owned(paths, path_join(folder, names.items[i]));
}

static void list_sources(const char *root, struct strvec *sources)
{
    AUTO_FREE char *data = path_join(root, "data");

    add_children(data, sources);
}

static void list_holds(const char *view, struct strvec *holds)
{
    AUTO_FREE char *folder = path_join(view, "holds");

    add_children(folder, holds);
}

void cache_list_views(const char *root, const char *source, struct strvec *folders)
{
    AUTO_FREE char *folder = source_folder(root, source);

    add_children(folder, folders);
}

static int write_claims(const struct cache_view *view, const struct view_request *request,
                        struct error *err)
{
    AUTO_FREE char *holds = path_join(view->folder, "holds");
    AUTO_FREE char *hold = path_join(holds, view->hold_name);
    AUTO_FREE char *keep = path_join(view->folder, "keep");

    if (folder_make(holds, err) < 0 || hold_write(hold, request->run, request->attempt, err) < 0)
        return -1;
    if (env_own(WORKER_LEASE_VARIABLE)) {
        AUTO_FREE char *worker = path_join(view->folder, "worker");
        unlink(worker);
        if (symlink(env_own(WORKER_LEASE_VARIABLE), worker) < 0)
            return error_errno(err, "cannot create %s", worker);
    }
    return request->keep_as
               ? file_write(keep, hash_text(request->keep_as).hex, HASH_LENGTH, 0600, err)
               : 0;
}

int cache_view_open(struct cache_view *view, const char *root, const struct view_request *request,
                    struct error *err)
{
    AUTO_CLOSE catalogue = disk_lock(root, LOCK_EX);

    if (catalogue < 0)
        return error_errno(err, "cannot lock %s", root);
    *view = (struct cache_view){.root = root, .lock = -1};
    view->source_folder = source_folder(root, request->source);
    view->folder = xformat("%s/%.24s", view->source_folder, request->version.hex);
    view->files = path_join(view->folder, "files");
    view->hold_name = xformat("%s-%s", hold_owner(request->run).hex, request->name);
    view->is_new = !file_exists(view->files);
    if (folder_make(view->files, err) < 0)
        return -1;
    view->lock = disk_lock(view->folder, LOCK_SH);
    if (view->lock < 0)
        return error_errno(err, "cannot lock %s", view->folder);
    return write_claims(view, request, err);
}

void cache_view_close(struct cache_view *view)
{
    if (view->root)
        fd_close(&view->lock);
    free(view->source_folder);
    free(view->folder);
    free(view->files);
    free(view->hold_name);
    *view = (struct cache_view){0};
}

void cache_view_supersede(const struct cache_view *view)
{
    AUTO_CLOSE catalogue = disk_lock(view->root, LOCK_EX);
    AUTO_FREE char *our_keep = path_join(view->folder, "keep");
    AUTO_FREE char *selection = file_read_text(our_keep);
    AUTO_STRVEC views = {0};

    add_children(view->source_folder, &views);
    for (size_t i = 0; i < views.count; i++) {
        if (text_equal(views.items[i], view->folder))
            continue;
        AUTO_FREE char *hold = xformat("%s/holds/%s", views.items[i], view->hold_name);
        AUTO_FREE char *keep = path_join(views.items[i], "keep");
        AUTO_FREE char *theirs = file_read_text(keep);
        unlink(hold);
        if (selection && text_equal(selection, theirs))
            unlink(keep);
    }
}

void cache_view_touch(const char *folder)
{
    AUTO_STRVEC paths = {0};

    list_holds(folder, &paths);
    strvec_add(&paths, folder);
    for (size_t i = 0; i < paths.count; i++)
        utimensat(AT_FDCWD, paths.items[i], NULL, AT_SYMLINK_NOFOLLOW);
}

/* The catalogue must be locked, so that the answer stays true. */
static bool is_wanted_by_a_run(const char *view, const char *ended)
{
    AUTO_CLOSE alone = disk_lock(view, LOCK_EX | LOCK_NB);
    AUTO_STRVEC holds = {0};
    bool wanted = alone < 0;

    list_holds(view, &holds);
    for (size_t i = 0; i < holds.count; i++) {
        const char *hold = holds.items[i];
        if ((ended && text_after(path_name(hold), ended)) || (!wanted && !hold_is_live(hold)))
            unlink(hold);
        else
            wanted = true;
    }
    return wanted;
}

/* For later runs: of any kind, or of a worker whose lease is still there. */
static bool is_kept(const char *view)
{
    AUTO_FREE char *keep = path_join(view, "keep");
    AUTO_FREE char *worker = path_join(view, "worker");
    AUTO_FREE char *lease = file_read_link(worker);
    struct stat info;

    return file_exists(keep) || (lease && file_status(lease, &info) == 0);
}

static void discard_unwanted(const char *root, const struct strvec *sources, const char *ended)
{
    AUTO_FREE char *this_boot = this_boot_prefix(root);
    AUTO_CLOSE catalogue = disk_lock(root, LOCK_EX);

    for (size_t i = 0; catalogue >= 0 && i < sources->count; i++) {
        AUTO_STRVEC views = {0};
        add_children(sources->items[i], &views);
        for (size_t j = 0; j < views.count; j++) {
            if (!text_after(views.items[j], this_boot) ||
                (!is_wanted_by_a_run(views.items[j], ended) && !is_kept(views.items[j])))
                disk_discard(root, views.items[j]);
        }
        rmdir(sources->items[i]);
    }
}

void cache_sweep(const char *root, const char *ended)
{
    AUTO_STRVEC sources = {0};

    list_sources(root, &sources);
    if (sources.count)
        discard_unwanted(root, &sources, ended);
    disk_clear_rubbish(root);
}

static bool discard_least_recent(const char *root)
{
    AUTO_CLOSE catalogue = disk_lock(root, LOCK_EX);
    AUTO_STRVEC sources = {0};
    AUTO_STRVEC views = {0};
    const char *oldest = NULL;
    double oldest_use = 0;
    struct stat info;

    list_sources(root, &sources);
    for (size_t i = 0; i < sources.count; i++)
        add_children(sources.items[i], &views);
    for (size_t i = 0; catalogue >= 0 && i < views.count; i++) {
        if (lstat(views.items[i], &info) < 0)
            continue;
        double used = (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9;
        if ((!oldest || used < oldest_use) && !is_wanted_by_a_run(views.items[i], NULL)) {
            oldest = views.items[i];
            oldest_use = used;
        }
    }
    return oldest && disk_discard(root, oldest) == 0;
}

void cache_make_room(const char *root, long bytes)
{
    cache_sweep(root, NULL);
    while (disk_room(root) < bytes && discard_least_recent(root))
        disk_clear_rubbish(root);
}
