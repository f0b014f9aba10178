#include "plugins/data/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

enum {
    RESERVE_PERCENT = 5,
    CLAIM_TRIES = 100
};

static const long largest_reserve = 10L << 30;

char *disk_scratch_setting(const struct assignment *run, const struct strvec *env,
                           struct error *err)
{
    const char *written = spec_scratch(run->settings);
    AUTO_FREE char *unset = NULL;

    if (!written)
        return NULL;
    AUTO_FREE char *expanded = template_expand(written, run->params, env, &unset);
    if (unset || !*expanded) {
        error_set(err, "scratch uses %s%s, which is not set on %s", unset ? "$" : "",
                  unset ? unset : written, host_name());
        return NULL;
    }
    return path_absolute(plan_project(run->plan), expanded);
}

static bool can_hold_files(const char *variable)
{
    const char *folder = variable ? env_own(variable) : NULL;

    return folder && *folder == '/' && access(folder, W_OK | X_OK) == 0;
}

const char *disk_temporary_folder(void)
{
    EACH_PLATFORM (platform)
        if (can_hold_files(platform->variables.scratch))
            return env_own(platform->variables.scratch);
    return can_hold_files("TMPDIR") ? env_own("TMPDIR") : "/tmp";
}

static char *user_folder(const char *scratch)
{
    AUTO_FREE char *name = xformat("stint-%ld", (long)geteuid());

    return path_join(scratch, name);
}

char *disk_open(const char *scratch, struct error *err)
{
    AUTO_FREE char *ours = user_folder(scratch);
    /* With the host in it, nodes stay apart even if `scratch` is on a shared file system. */
    AUTO_FREE char *root = path_join(ours, host_name());
    AUTO_FREE char *work = path_join(root, "work");

    if (folder_make(scratch, err) < 0 || folder_make_private(ours, err) < 0 ||
        folder_make(work, err) < 0)
        return NULL;
    return TAKE(root);
}

char *disk_find(const char *scratch)
{
    AUTO_FREE char *ours = user_folder(scratch);

    return file_exists(ours) && folder_make_private(ours, NULL) == 0 ? path_join(ours, host_name())
                                                                     : NULL;
}

int disk_lock(const char *folder, int how)
{
    int fd = file_open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);

    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, how)) < 0)
        fd_close(&fd);
    return fd;
}

static char *new_work_path(const char *root)
{
    AUTO_FREE char *token = unique_token(12);

    return xformat("%s/work/%s", root, token);
}

int work_folder_make(struct work_folder *work, const char *root, struct error *err)
{
    /* Until it is locked, another job can take it for rubbish. */
    for (int tries = 0; tries < CLAIM_TRIES; tries++) {
        AUTO_FREE char *path = new_work_path(root);
        if (mkdir(path, 0700) < 0)
            return error_errno(err, "cannot create a folder in %s", root);
        int lock = disk_lock(path, LOCK_EX);
        if (lock >= 0 && file_exists(path)) {
            *work = (struct work_folder){TAKE(path), lock};
            return 0;
        }
        if (lock < 0 && errno != ENOENT) {
            error_errno(err, "cannot lock a folder in %s", root);
            rmdir(path);
            return -1;
        }
        fd_close(&lock);
    }
    return error_set(err, "new folders in %s keep vanishing", root);
}

bool work_folder_is_unused(const struct work_folder *work)
{
    AUTO_STRVEC names = {0};
    struct stat info;

    return lstat(work->path, &info) == 0 && info.st_mode == (S_IFDIR | 0700) &&
           folder_list(work->path, &names, NULL) == 0 && !names.count;
}

void work_folder_remove(struct work_folder *work)
{
    if (!work->path)
        return;
    if (rmdir(work->path) < 0)
        tree_remove(work->path, NULL);
    fd_close(&work->lock);
    string_replace(&work->path, NULL);
}

int disk_discard(const char *root, const char *folder)
{
    AUTO_FREE char *rubbish = new_work_path(root);

    /* On a full disk even a new name may not fit. */
    return rename(folder, rubbish) == 0 ? 0 : tree_remove(folder, NULL);
}

void disk_clear_rubbish(const char *root)
{
    AUTO_FREE char *work = path_join(root, "work");
    AUTO_STRVEC names = {0};

    folder_list(work, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(work, names.items[i]);
        AUTO_CLOSE lock = disk_lock(path, LOCK_EX | LOCK_NB);
        if (lock >= 0)
            tree_remove(path, NULL);
    }
}

long disk_free_bytes(const char *path)
{
    struct statvfs disk;

    return statvfs(path, &disk) < 0 ? 0 : (long)(disk.f_bavail * disk.f_frsize);
}

long disk_room(const char *path)
{
    struct statvfs disk;

    if (statvfs(path, &disk) < 0)
        return 0;
    long reserve = (long)(disk.f_blocks * disk.f_frsize) / 100 * RESERVE_PERCENT;
    return (long)(disk.f_bavail * disk.f_frsize) - MIN(reserve, largest_reserve);
}
