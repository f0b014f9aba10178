#include "snapshot/inherit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/checkout.h"
#include "store/checkpoint.h"
#include "store/folder_claim.h"
#include "store/records.h"

struct copying {
    const char *from;
    const char *to;
    time_t stamp; /* Of the files that stint itself put in `from`. */
};

/* With its time, by which the newest checkpoint is known. */
static int copy_file(const char *source, const char *target, const struct stat *info,
                     struct error *err)
{
    AUTO_CLOSE from = file_open(source, O_RDONLY, 0);
    AUTO_CLOSE to =
        from < 0 ? -1 : file_open(target, O_WRONLY | O_CREAT | O_EXCL, info->st_mode & 0777);

    if (to < 0 || fd_copy(from, to) < 0 || fsync(to) < 0)
        return error_errno(err, "cannot copy %s", source);
    futimens(to, (struct timespec[]){info->st_atim, info->st_mtim});
    return 0;
}

/* One that led into the old folder must not let the new run write there. */
static int copy_link(const struct copying *job, const char *source, const char *target,
                     struct error *err)
{
    AUTO_FREE char *text = file_read_link(source);
    AUTO_FREE char *real = realpath(job->from, NULL);
    const char *inside =
        text && real ? path_below(job->from, text) ?: path_below(real, text) : NULL;
    AUTO_FREE char *moved = inside ? path_join(job->to, inside) : NULL;

    if (!text || symlink(moved ?: text, target) < 0)
        return error_errno(err, "cannot copy %s", source);
    return 0;
}

static int copy_tree(const struct copying *job, const char *source, const char *target,
                     struct error *err)
{
    AUTO_STRVEC names = {0};

    if (folder_list(source, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *from = path_join(source, names.items[i]);
        AUTO_FREE char *to = path_join(target, names.items[i]);
        struct stat info;
        struct stat there;
        if (lstat(from, &info) < 0)
            return error_errno(err, "cannot read %s", from);
        bool is_taken = lstat(to, &there) == 0;
        if (checkout_made(job->stamp, &info) ||
            words_find(WORDS("__pycache__", CLAIMS_FOLDER), names.items[i]) >= 0 ||
            (is_taken && text_equal(names.items[i], ".git")))
            continue;
        /* Never written into: it may be a link, or a file that runs share. */
        if (is_taken && !(S_ISDIR(there.st_mode) && S_ISDIR(info.st_mode)) &&
            tree_remove(to, err) < 0)
            return -1;
        if ((S_ISDIR(info.st_mode) &&
             (folder_make(to, err) < 0 || copy_tree(job, from, to, err) < 0)) ||
            (S_ISREG(info.st_mode) && copy_file(from, to, &info, err) < 0) ||
            (S_ISLNK(info.st_mode) && copy_link(job, from, to, err) < 0))
            return -1;
    }
    return 0;
}

static int copy_run(const struct assignment *run, const json_t *origin, struct error *err)
{
    long index = json_get_long(origin, "index");
    AUTO_PLAN old = {0};

    if (store_load_plan(run->store, strtol(json_get_text_or(origin, "id", ""), NULL, 10), &old,
                        err) < 0)
        return -1;
    AUTO_FREE char *folder = run_folder(&old, index);
    AUTO_FREE char *records = records_folder(&old, index);
    struct copying job = {folder, run->folder, run_folder_stamp(&old)};
    if (!file_is_folder(folder))
        return error_set(err, "its folder %s is gone", folder);
    /* With `dir` the two may have one folder. */
    if (!text_equal(folder, run->folder) && copy_tree(&job, folder, run->folder, err) < 0)
        return -1;
    return checkpoint_inherit_notes(run, records, err);
}

int run_folder_prepare_inherited(struct run_folders *folders, const struct assignment *run,
                                 struct error *err)
{
    const json_t *origin = plan_continued(run->plan, run->index);
    AUTO_FREE char *mark = origin ? path_join(run->records, "inherited") : NULL;

    /* A folder that is gone, as after a purge, begins anew. */
    if (mark && !file_exists(run->folder) && errno == ENOENT)
        unlink(mark);
    if (run_folder_prepare(folders, run, err) < 0)
        return -1;
    if (!mark || file_exists(mark))
        return 0;
    if (copy_run(run, origin, err) < 0)
        return error_wrap(err, "cannot continue run %s", json_get_text(origin, "id"));
    AUTO_FREE char *continue_file = assignment_continue_file(run);
    unlink(continue_file);
    return file_publish(mark, &(struct strbuf){0}, 0644, DURABLE, err);
}
