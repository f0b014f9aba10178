#include "snapshot/run_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/naming.h"
#include "core/pipeline.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/checkout.h"
#include "snapshot/ignored.h"
#include "snapshot/notices.h"
#include "snapshot/objects.h"
#include "store/folder_claim.h"
#include "store/log_writer.h"

enum {
    LINK_HOPS = 40,
    LAST_BYTES = 4000
};

void run_folders_free(struct run_folders *folders)
{
    manifest_free(&folders->code);
    manifest_free(&folders->git);
    shared_code_free(&folders->shared);
    *folders = (struct run_folders){0};
}

static bool is_frozen(const struct plan *plan, long index)
{
    return plan_snapshot(plan) && !plan_reused(plan, index) &&
           spec_snapshot(plan_stage_of(plan, index)->settings);
}

static int load(struct run_folders *folders, const struct store *store, const struct plan *plan,
                struct error *err)
{
    const char *git = json_get_text(snapshot_git(plan), "snapshot");

    if (!folders->loaded && (snapshot_load(store, plan_snapshot(plan), &folders->code, err) < 0 ||
                             (git && snapshot_load(store, git, &folders->git, err) < 0))) {
        run_folders_free(folders);
        return -1;
    }
    folders->loaded = true;
    return 0;
}

static void read_paths(const struct plan *plan, long index, const char *name, struct strvec *paths)
{
    AUTO_FREE char *list = record_path(plan, index, name);
    AUTO_JSON *read = json_file_first_line(list);

    json_add_to_strvec(read, paths);
}

static int write_paths(const struct plan *plan, long index, const char *name, struct strvec *paths,
                       struct error *err)
{
    AUTO_FREE char *list = record_path(plan, index, name);

    strvec_sort(paths);
    AUTO_JSON *words = json_words(strvec_words(paths));
    if (paths->count)
        return json_file_publish(list, words, 0644, DURABLE, err);
    unlink(list);
    return 0;
}

static struct manifest read_ignored(const struct plan *plan, long index)
{
    AUTO_FREE char *list = record_path(plan, index, RUN_IGNORED);
    AUTO_STRBUF text = {0};
    struct manifest ignored = {0};

    file_read(list, &text, NULL);
    manifest_parse(&ignored, strbuf_text(&text), text.length);
    return ignored;
}

/* The same place and time, for other files. */
static struct checkout checkout_of(struct checkout code, const struct manifest *manifest)
{
    code.manifest = manifest;
    return code;
}

static int fill_ignored(const struct checkout *code, const struct plan *plan, long index,
                        const struct strvec *dropped, struct error *err)
{
    AUTO_MANIFEST ignored = ignored_list(code->store, plan, code->manifest, code->folder);
    AUTO_FREE char *list = record_path(plan, index, RUN_IGNORED);
    struct checkout checkout = checkout_of(*code, &ignored);
    AUTO_STRBUF text = {0};

    manifest_write(&ignored, &text);
    if (ignored.count && file_publish(list, &text, 0600, DISPOSABLE, err) < 0)
        return -1;
    return checkout_fill(&checkout, dropped, err);
}

static char *work_tree_of(const struct plan *plan, const char *folder)
{
    char *top = xstrdup(folder);

    for (long i = 0; i < json_get_long(snapshot_git(plan), "climb"); i++)
        string_replace(&top, path_parent(top));
    return top;
}

static struct checkout code_checkout(const struct run_folders *folders, const struct store *store,
                                     const struct plan *plan, long index, const char *folder)
{
    return (struct checkout){store,
                             &folders->code,
                             plan_project(plan),
                             folder,
                             .stamp = run_folder_stamp(plan),
                             .shared =
                                 shared_code_is_wanted(plan, index) ? &folders->shared : NULL};
}

/* Only a `run` that is about to start shares files with others. It may be NULL. */
static int fill(struct run_folders *folders, const struct store *store, const struct plan *plan,
                long index, const struct assignment *run, struct error *err)
{
    AUTO_FREE char *folder = run_folder(plan, index);
    AUTO_FREE char *top = work_tree_of(plan, folder);
    struct checkout code = code_checkout(folders, store, plan, index, folder);
    struct checkout git = {store, &folders->git, NULL, top, .stamp = code.stamp};
    AUTO_FREE char *unused = record_path(plan, index, RUN_FILLING);
    AUTO_FREE char *filled = record_path(plan, index, RUN_FILLED);
    /* A folder that is gone, as after a purge, begins anew. */
    bool is_new = !file_exists(folder) && errno == ENOENT;
    AUTO_STRVEC dropped = {0};

    if (is_new)
        unlink(filled);
    if (load(folders, store, plan, err) < 0 ||
        (is_new && (file_write(unused, "", 0, 0644, err) < 0 || folder_make(folder, err) < 0)))
        return -1;
    if (run && code.shared)
        shared_code_join(&folders->shared, run);
    if (!is_new && file_exists(filled)) {
        AUTO_MANIFEST given = read_ignored(plan, index);
        struct checkout ignored = checkout_of(code, &given);
        return checkout_mend(&code, err) < 0 || checkout_mend(&ignored, err) < 0
                   ? -1
                   : checkout_mend(&git, err);
    }
    code.is_unused = git.is_unused = is_new || file_exists(unused);
    if (!code.is_unused)
        read_paths(plan, index, RUN_DROPPED, &dropped);
    if (checkout_fill(&code, &dropped, err) < 0 ||
        fill_ignored(&code, plan, index, &dropped, err) < 0 ||
        checkout_fill(&git, &(struct strvec){0}, err) < 0)
        return -1;
    if (code.is_unused)
        return file_move(unused, filled, err);
    /* Without it the folder is never cleared, which loses nothing. */
    file_write(filled, "", 0, 0644, NULL);
    return 0;
}

int run_folder_refill(struct run_folders *folders, const struct store *store,
                      const struct plan *plan, long index, struct error *err)
{
    if (folder_check_tenant(plan, index, err) < 0)
        return -1;
    return is_frozen(plan, index) ? fill(folders, store, plan, index, NULL, err) : 0;
}

int run_folder_fill_gaps(struct run_folders *folders, const struct assignment *run,
                         struct error *err)
{
    struct checkout code = code_checkout(folders, run->store, run->plan, run->index, run->folder);

    return run->frozen ? fill_ignored(&code, run->plan, run->index, &(struct strvec){0}, err) : 0;
}

static int prepare_frozen(struct run_folders *folders, const struct assignment *run,
                          struct error *err)
{
    AUTO_FREE char *mark = path_join(run->records, RUN_FILLED);
    struct stat info;

    if (fill(folders, run->store, run->plan, run->index, run, err) < 0)
        return -1;
    bool has_time = utimensat(AT_FDCWD, mark, NULL, 0) == 0 && stat(mark, &info) == 0;
    folders->prepared = has_time ? info.st_mtim : (struct timespec){(time_t)clock_now(), 0};
    return *plan_subfolder(run->plan) ? folder_make(run->cwd, err) : 0;
}

/* Another run may have worked there since this one last did, with other code. */
static int move_in(struct run_folders *folders, const struct assignment *run, const char *dir,
                   struct error *err)
{
    AUTO_FOLDER_CLAIM owner = folder_claim_latest(dir);
    AUTO_FOLDER_CLAIM tenant = folder_tenant(dir);
    struct folder_claim own = folder_claim_of(run->store, run->plan, run->index);

    /* Someone has deleted the folder since the submission. */
    own.number = 1;
    if (!owner.number && folder_claim_make(dir, &own, err) <= 0)
        return error_set(err, "cannot make %s this run's folder", dir);
    if (owner.number && !folder_claim_is_for(&owner, run->plan, run->index))
        return error_set(err, "%s has become the folder of run %ld.%ld", dir, owner.submission,
                         owner.index);
    if (folder_claim_is_for(&tenant, run->plan, run->index))
        return 0;
    own.stamp = run_folder_stamp(run->plan);
    if (is_frozen(run->plan, run->index)) {
        AUTO_FREE char *top = work_tree_of(run->plan, run->folder);
        AUTO_FREE char *suffix = xformat(".before-%s-%ld", run->id, run->round);
        struct checkout code = {run->store, &folders->code, .folder = run->folder};
        struct checkout git = {run->store, &folders->git, .folder = top};
        AUTO_STRVEC found = {0};
        for (const char *const *name = WORDS(RUN_FILLING, RUN_FILLED, RUN_DROPPED); *name; name++) {
            AUTO_FREE char *mark = path_join(run->records, *name);
            unlink(mark);
        }
        if (load(folders, run->store, run->plan, err) < 0 ||
            checkout_make_room(&code, tenant.stamp, suffix, &found, err) < 0 ||
            checkout_make_room(&git, tenant.stamp, suffix, &found, err) < 0)
            return -1;
        AUTO_MANIFEST given = ignored_list(run->store, run->plan, &folders->code, run->folder);
        struct checkout ignored = checkout_of(code, &given);
        if (checkout_make_room(&ignored, tenant.stamp, suffix, &found, err) < 0 ||
            write_paths(run->plan, run->index, RUN_FOUND, &found, err) < 0)
            return -1;
    }
    return folder_set_tenant(dir, &own, err);
}

int run_folder_prepare(struct run_folders *folders, const struct assignment *run, struct error *err)
{
    bool frozen = is_frozen(run->plan, run->index);
    AUTO_FREE char *dir = naming_dir(run->plan, run->index);
    AUTO_RANGES inputs = pipeline_ancestors(run->plan, run->index);

    RANGES_FOREACH (&inputs, input)
        if (folder_check_tenant(run->plan, input, err) < 0)
            return -1;
    if (dir && move_in(folders, run, dir, err) < 0)
        return -1;
    /* The first attempt of a run in place, for which each call counts. */
    if (!frozen && mkdir(run->folder, 0755) == 0 && !SPEC_HAS(run->settings, continue_file))
        return 0;
    if ((frozen ? prepare_frozen(folders, run, err) : folder_make(run->folder, err)) < 0)
        return -1;
    AUTO_FREE char *continue_file = assignment_continue_file(run);
    if (unlink(continue_file) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove the continue file %s", continue_file);
    return 0;
}

/* What the program's links lead to, here or in the folder of a run that it needs. */
struct link_search {
    const char *root;       /* Of the whole submission. */
    const char *named_root; /* The same as the program knows it, perhaps through a link. */
    time_t stamp;
    json_t *seen;
};

static void keep_target(struct link_search *search, const char *link, int hops);

static void keep(const char *path, const struct stat *info, void *context)
{
    struct link_search *search = context;

    if (!checkout_made(search->stamp, info))
        return;
    checkout_hand_over(search->stamp, path, info);
    if (S_ISLNK(info->st_mode))
        keep_target(search, path, LINK_HOPS);
}

static void keep_path(struct link_search *search, const char *path, int hops)
{
    const char *below = path_below(search->root, path) ?: path_below(search->named_root, path);
    struct stat info;

    if (!below || !*below || !hops || json_object_get(search->seen, below))
        return;
    json_object_set_nocheck(search->seen, below, json_true());
    for (const char *end = below; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xformat("%s/%.*s", search->root, (int)(end - below), below);
        if (lstat(part, &info) < 0)
            return;
        if (S_ISLNK(info.st_mode)) {
            keep(part, &info, search);
            keep_target(search, part, hops - 1);
            return;
        }
        if (!*end)
            tree_walk(part, keep, search);
    }
}

static void keep_target(struct link_search *search, const char *link, int hops)
{
    AUTO_FREE char *target = file_read_link(link);
    AUTO_FREE char *parent = path_parent(link);
    AUTO_FREE char *joined = target ? path_join(parent, target) : NULL;
    AUTO_FREE char *path = joined ? path_normalize(joined) : NULL;

    if (path)
        keep_path(search, path, hops);
}

/* By the kinds that a listing gives, so a million outputs cost no million look-ups. */
static void keep_linked(struct link_search *search, const char *folder)
{
    DIR *listing = opendir(folder);
    const struct dirent *entry;
    struct stat info;

    while (listing && (entry = readdir(listing))) {
        if (entry->d_type == DT_REG || words_find(WORDS(".", "..", ".git"), entry->d_name) >= 0)
            continue;
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        if (entry->d_type == DT_DIR || (lstat(path, &info) == 0 && S_ISDIR(info.st_mode)))
            keep_linked(search, path);
        else if (lstat(path, &info) == 0 && S_ISLNK(info.st_mode) &&
                 !checkout_made(search->stamp, &info))
            keep_target(search, path, LINK_HOPS);
    }
    if (listing)
        closedir(listing);
}

static void log_notices(const struct assignment *run, long attempt, const struct strvec *notices)
{
    struct log_writer *log = log_writer_open(run->records, attempt, run->shape.first_node,
                                             run->shape.ranks_per_node, false);

    for (size_t i = 0; i < notices->count; i++)
        log_note(log, 0, "warning: %s", notices->items[i]);
    log_writer_close(log);
}

void run_folder_check(const struct run_folders *folders, const struct assignment *run, long attempt,
                      long failed_rank, struct strvec *notices)
{
    if (!run->frozen || !folders->prepared.tv_sec)
        return;
    AUTO_FREE char *named_root = runs_root(run->plan);
    if (!path_below(named_root, run->folder))
        string_replace(&named_root, xstrdup(run->folder));
    AUTO_FREE char *root = realpath(named_root, NULL);
    AUTO_FREE char *folder = realpath(run->folder, NULL);
    AUTO_JSON *seen = json_object();

    if (root && folder) {
        AUTO_FREE char *log = failed_rank < 0 ? NULL : log_path(run->records, attempt, failed_rank);
        AUTO_FREE char *last_words = log ? file_read_tail(log, LAST_BYTES) : xstrdup("");
        keep_linked(&(struct link_search){root, named_root, run_folder_stamp(run->plan), seen},
                    folder);
        AUTO_MANIFEST ignored = read_ignored(run->plan, run->index);
        notice_shared_writes(run, &folders->code, folders->prepared, notices);
        notice_shared_writes(run, &ignored, folders->prepared, notices);
        notice_strays(run, notices);
        notice_missing_inputs(run, &folders->code, last_words, notices);
        struct checkout code = code_checkout(folders, run->store, run->plan, run->index, folder);
        if (code.shared)
            notice_shared_code(run, &code, last_words, notices);
    }
    if (notices->count)
        log_notices(run, attempt, notices);
}

/*
 * git rewrites its index as it answers, so a .git counts as changed only if it has objects of its
 * own.
 */
static void clear_git(const struct checkout *git)
{
    AUTO_FREE char *root = realpath(git->folder, NULL);
    AUTO_STRVEC unused = {0};
    AUTO_MANIFEST rest = {0};

    for (size_t i = 0; root && i < git->manifest->count; i++) {
        const struct item *item = &git->manifest->items[i];
        AUTO_FREE char *path = path_join(root, item->path);
        if (!strstr(path + strlen(root), "/.git/"))
            manifest_add_like(&rest, item, item->path);
        if (!text_ends_with(path, "/.git/HEAD"))
            continue;
        AUTO_FREE char *own = path_parent(path);
        AUTO_FREE char *real = realpath(own, NULL);
        AUTO_FREE char *objects = path_join(own, "objects");
        AUTO_STRVEC names = {0};
        if (text_equal(real, own) && folder_list(objects, &names, NULL) == 0 && names.count == 1)
            tree_remove(own, NULL);
    }
    checkout_clear(&(struct checkout){git->store, &rest, NULL, git->folder, .stamp = git->stamp},
                   &unused);
}

void run_folder_clear(struct run_folders *folders, const struct store *store,
                      const struct plan *plan, long index)
{
    AUTO_FREE char *mark = record_path(plan, index, RUN_FILLED);

    /*
     * Of the dependants that end together, one clears: the others would miss what it has removed.
     */
    if (!is_frozen(plan, index) || !folder_has_own_work(plan, index) ||
        load(folders, store, plan, NULL) < 0 || unlink(mark) < 0)
        return;
    AUTO_FREE char *folder = run_folder(plan, index);
    AUTO_FREE char *top = work_tree_of(plan, folder);
    struct checkout code = code_checkout(folders, store, plan, index, folder);
    AUTO_MANIFEST given = read_ignored(plan, index);
    AUTO_STRVEC dropped = {0};
    AUTO_STRVEC found = {0};

    read_paths(plan, index, RUN_FOUND, &found);
    code.found = found;
    if (folders->git.count)
        clear_git(&(struct checkout){store, &folders->git, NULL, top, .stamp = code.stamp});
    struct checkout ignored = checkout_of(code, &given);
    checkout_clear(&ignored, &dropped);
    checkout_clear(&code, &dropped);
    if (code.shared)
        shared_code_leave(plan, index);
    write_paths(plan, index, RUN_DROPPED, &dropped, NULL);
}
