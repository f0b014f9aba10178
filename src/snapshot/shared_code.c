#include "snapshot/shared_code.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/privilege.h"
#include "os/publish.h"
#include "store/records.h"

bool shared_code_is_wanted(const struct plan *plan, long index)
{
    return spec_share_code(plan_stage_of(plan, index)->settings);
}

bool is_read_only_file(const struct stat *info)
{
    return S_ISREG(info->st_mode) && !(info->st_mode & 0222);
}

/*
 * Each run links to one empty file, whose link count tells who is left. Fails only if the last run
 * is removing the folder just now, or there can be no links.
 */
static bool enrol(const char *folder, const char *roll, const char *own)
{
    unlink(own);
    /* Its files come from folders of any mode. */
    mkdir(folder, 0700);
    AUTO_CLOSE made = file_open(roll, O_RDONLY | O_CREAT, 0444);
    return link(roll, own) == 0 || errno == EEXIST;
}

static bool can_link_into(const char *roll, const char *folder)
{
    AUTO_FREE char *inside = path_join(folder, RUN_SHARING);
    AUTO_FREE char *trial = temporary_name(inside);
    bool linked = link(roll, trial) == 0;

    return unlink(trial) == 0 || linked;
}

void shared_code_join(struct shared_code *shared, const struct assignment *run)
{
    AUTO_FREE char *folder = record_path(run->plan, 0, RECORDS_SHARED_CODE);
    AUTO_FREE char *roll = path_join(folder, RUN_SHARING);
    AUTO_FREE char *own = path_join(run->records, RUN_SHARING);
    const json_t *writable = spec_writable(run->settings);
    bool enrolled = false;

    shared_code_free(shared);
    for (int tries = 0; tries < 3 && !enrolled; tries++)
        enrolled = enrol(folder, roll, own);
    if (!enrolled || !can_link_into(own, run->folder))
        shared->obstacle = "no hard link can be made between the runs' folders";
    else if (privilege_could_write(own))
        shared->obstacle = "the file system lets this user write to read-only files";
    else
        shared->folder = TAKE(folder);
    for (size_t i = 0; i < json_array_size(writable); i++)
        patterns_add(&shared->writable, "", json_text_at(writable, i));
}

void shared_code_free(struct shared_code *shared)
{
    free(shared->folder);
    patterns_free(&shared->writable);
    *shared = (struct shared_code){0};
}

/* Opening it makes NFS ask the server for the count. */
static bool is_deserted(const char *folder)
{
    AUTO_FREE char *roll = path_join(folder, RUN_SHARING);
    AUTO_CLOSE fd = file_open(roll, O_RDONLY, 0);
    struct stat info;

    return fd >= 0 && fstat(fd, &info) == 0 && info.st_nlink == 1;
}

void shared_code_leave(const struct plan *plan, long index)
{
    AUTO_FREE char *folder = record_path(plan, 0, RECORDS_SHARED_CODE);
    AUTO_FREE char *own = record_path(plan, index, RUN_SHARING);
    AUTO_FREE char *aside = temporary_name(folder);

    unlink(own);
    if (is_deserted(folder) && file_move(folder, aside, NULL) == 0)
        tree_remove(aside, NULL);
}

bool shared_code_covers(const struct shared_code *shared, const struct item *item)
{
    if (!shared || !shared->folder || !item_has_content(item))
        return false;
    for (const char *end = item->path; shared->writable.count && *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(item->path, (size_t)(end - item->path));
        if (patterns_match(&shared->writable, part, *end))
            return false;
    }
    return true;
}

/* By its path, since two files of a project must not become one. */
static char *common_path(const struct shared_code *shared, const struct item *item)
{
    return path_join(shared->folder, hash_text(item->path).hex);
}

bool shared_code_take(const struct shared_code *shared, const struct item *item, time_t stamp,
                      const char *path)
{
    AUTO_FREE char *common = common_path(shared, item);
    struct stat info;

    if (link(common, path) < 0 && (errno != EEXIST || unlink(path) < 0 || link(common, path) < 0))
        return false;
    if (lstat(path, &info) == 0 && is_read_only_file(&info) && info.st_size == item->size &&
        info.st_mtime == stamp && !info.st_mtim.tv_nsec &&
        !(info.st_mode & S_IXUSR) == (item->kind == ITEM_FILE))
        return true;
    unlink(common);
    return false;
}

bool shared_code_give(const struct shared_code *shared, const struct item *item, const char *path)
{
    AUTO_FREE char *common = common_path(shared, item);

    return link(path, common) == 0 || errno != EEXIST;
}
