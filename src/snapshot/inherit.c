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
#include "snapshot/objects.h"
#include "store/checkpoint.h"
#include "store/folder_claim.h"
#include "store/records.h"

#define RESUMED "it has been resumed, so its files are changing; resume this run once it has ended"

struct copying {
    const char *from;
    const char *to;
    time_t stamp; /* Of the files that stint itself put in `from`. */
    struct strvec *made;
    const struct manifest *superseded; /* The old run's code, if the new one has other code. */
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

/* A program may have touched its code, or linked to it as W&B does. That must not undo a fix. */
static bool is_old_code(const struct copying *job, const char *path, const struct stat *info)
{
    const struct item *item = manifest_find(job->superseded, path_below(job->from, path));

    return item && item_has_content(item) && checkout_has_content(item, path, info);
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
            (is_taken && (text_equal(names.items[i], ".git") || is_old_code(job, from, &info))))
            continue;
        /* Never written into: it may be a link, or a file that runs share. */
        if (is_taken && !(S_ISDIR(there.st_mode) && S_ISDIR(info.st_mode)) &&
            tree_remove(to, err) < 0)
            return -1;
        if (!S_ISDIR(info.st_mode) || !is_taken)
            strvec_add(job->made, to);
        if ((S_ISDIR(info.st_mode) &&
             (checkout_make_folder(to, mode_withheld(info.st_mode), err) < 0 ||
              copy_tree(job, from, to, err) < 0)) ||
            (S_ISREG(info.st_mode) && copy_file(from, to, &info, err) < 0) ||
            (S_ISLNK(info.st_mode) && copy_link(job, from, to, err) < 0))
            return -1;
    }
    return 0;
}

static int check_origin(const json_t *origin, struct error *err)
{
    return folder_check_reference(json_object_get(origin, "named"), json_get_text(origin, "id"),
                                  err);
}

/* The number of the old run's last attempt, unless that or another run is at work in its folder. */
static long attempt_at_rest(const json_t *origin, const char *records, struct error *err)
{
    CLEANUP(attempts_free) struct attempts later = {0};
    long ended = json_get_long(origin, "attempt");

    folder_look_afresh(records);
    if (check_origin(origin, err) < 0 || attempts_read(records, ended + 1, &later, err) < 0)
        return -1;
    if (later.count && attempts_last(&later)->verdict == VERDICT_NONE)
        return error_set(err, RESUMED);
    return later.count ? attempts_last(&later)->number : ended;
}

static int copy_at_rest(const struct copying *job, const json_t *origin, const char *records,
                        struct error *err)
{
    long before = attempt_at_rest(origin, records, err);

    if (before < 0)
        return -1;
    int copied = copy_tree(job, job->from, job->to, err);
    long after = attempt_at_rest(origin, records, err);
    if (copied == 0 && after == before)
        return 0;
    /* What is torn must not outlast the next try. */
    for (size_t i = 0; i < job->made->count; i++)
        tree_remove(job->made->items[i], NULL);
    return after > before ? error_set(err, RESUMED) : -1;
}

/* Leaves `code` empty unless the two have different snapshots. */
static int load_superseded(const struct store *store, const struct plan *old,
                           const struct plan *plan, struct manifest *code, struct error *err)
{
    return plan_snapshot(old) && !text_equal(plan_snapshot(old), plan_snapshot(plan))
               ? snapshot_load(store, plan_snapshot(old), code, err)
               : 0;
}

static int check_folder(const json_t *origin, time_t stamp, const struct manifest *before,
                        const struct manifest *code, struct error *err)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct item *then = &before->items[i];
        const struct item *now = manifest_find(code, then->path);
        if (!now || !item_has_content(then) || !item_has_content(now) ||
            text_equal(then->hash.hex, now->hash.hex))
            continue;
        AUTO_FREE char *path = path_join(json_get_text(origin, "dir"), then->path);
        struct stat info;
        if (lstat(path, &info) == 0 && !checkout_made(stamp, &info) &&
            !checkout_has_content(then, path, &info) && !checkout_has_content(now, path, &info))
            return error_usage(
                err,
                "%s has changed both in the project and in the folder of run %s; to go on with "
                "today's, move %s away, and with the run's, undo the change in the project",
                then->path, json_get_text(origin, "id"), path);
    }
    return 0;
}

int inherit_check(const struct store *store, const struct plan *plan, const struct manifest *code,
                  struct error *err)
{
    AUTO_PLAN old = {0};
    AUTO_MANIFEST before = {0};
    const char *key;
    json_t *origin;

    json_object_foreach (json_object_get(plan->head, "continues"), key, origin) {
        if (old.id != reference_submission(origin)) {
            plan_free(&old);
            manifest_free(&before);
            if (store_load_plan(store, reference_submission(origin), &old, err) < 0 ||
                load_superseded(store, &old, plan, &before, err) < 0)
                return -1;
        }
        if (check_folder(origin, run_folder_stamp(&old), &before, code, err) < 0)
            return -1;
    }
    return 0;
}

static int copy_run(const struct assignment *run, const json_t *origin, struct error *err)
{
    long index = json_get_long(origin, "index");
    AUTO_PLAN old = {0};

    if (store_load_plan(run->store, reference_submission(origin), &old, err) < 0)
        return -1;
    AUTO_FREE char *folder = run_folder(&old, index);
    AUTO_FREE char *records = records_folder(&old, index);
    AUTO_STRVEC made = {0};
    AUTO_MANIFEST superseded = {0};
    struct copying job = {folder, run->folder, run_folder_stamp(&old), &made, &superseded};
    if (load_superseded(run->store, &old, run->plan, &superseded, err) < 0)
        return -1;
    if (!file_is_folder(folder))
        return error_set(err, "its folder %s is gone", folder);
    /* With `dir` the two may have one folder. */
    if (!text_equal(folder, run->folder) && copy_at_rest(&job, origin, records, err) < 0)
        return -1;
    return checkpoint_inherit_notes(run, records, err);
}

int run_folder_prepare_inherited(struct run_folders *folders, const struct assignment *run,
                                 struct error *err)
{
    const json_t *origin = plan_continued(run->plan, run->index);
    AUTO_FREE char *mark = origin ? path_join(run->records, RUN_INHERITED) : NULL;

    /* A folder that is gone, as after a purge, begins anew. */
    if (mark && !file_exists(run->folder) && errno == ENOENT)
        unlink(mark);
    /* With one `dir` for the two, moving in would hide that a third run has worked there. */
    if ((mark && !file_exists(mark) && folder_was_passed_on(run->plan, run->index) &&
         check_origin(origin, err) < 0) ||
        run_folder_prepare(folders, run, err) < 0)
        return -1;
    if (!mark || file_exists(mark))
        return 0;
    if (copy_run(run, origin, err) < 0 || run_folder_fill_gaps(folders, run, err) < 0)
        return error_wrap(err, "cannot continue run %s", json_get_text(origin, "id"));
    AUTO_FREE char *continue_file = assignment_continue_file(run);
    unlink(continue_file);
    return file_publish(mark, &(struct strbuf){0}, 0644, DURABLE, err);
}
