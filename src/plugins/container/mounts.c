#include "plugins/container/mounts.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/naming.h"
#include "core/template.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pattern.h"
#include "os/process.h"
#include "snapshot/ignored.h"
#include "snapshot/objects.h"
#include "store/records.h"

/* A data folder may hold millions of names, so the search for links is bounded. */
enum {
    SEARCH_DEPTH = 3,
    SEARCH_FOLDERS = 300,
    SEARCH_NAMES = 2000, /* In one folder. */
    LINK_HOPS = 16,
    FILES_APART = 8 /* With more from one folder, the folder is mounted. */
};

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].source);
        free(mounts->items[i].target);
    }
    free(mounts->items);
    *mounts = (struct mounts){0};
}

static void mounts_add(struct mounts *mounts, const char *source, const char *target,
                       bool read_only)
{
    *APPEND(mounts->items, mounts->count) =
        (struct mount){xstrdup(source), xstrdup(target), read_only};
}

/* A link to /usr/bin/python3 must not put the host's software over the image's. */
static bool belongs_to_image(const char *path)
{
    for (const char *const *top =
             WORDS("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys");
         *top; top++)
        if (path_below(*top, path))
            return true;
    return words_find(WORDS("/", "/opt", "/var", "/run"), path) >= 0 ||
           (path_below("/dev", path) && !path_below("/dev/shm", path));
}

static void search_folder(const char *folder, struct strvec *links, struct strvec *folders)
{
    bool is_software = text_equal(path_name(folder), ".git") || folder_is_environment(folder);
    DIR *listing = is_software ? NULL : opendir(folder);
    const struct dirent *entry;

    for (int seen = 0; listing && seen < SEARCH_NAMES && (entry = readdir(listing)); seen++) {
        if (entry->d_type == DT_REG || words_find(WORDS(".", ".."), entry->d_name) >= 0)
            continue;
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        AUTO_FREE char *target = file_read_link(path);
        if (target)
            strvec_add(links, path);
        if (file_is_folder(path))
            strvec_add(folders, path);
    }
    if (listing)
        closedir(listing);
}

static void find_links(const struct assignment *run, struct strvec *links)
{
    const char *snapshot = plan_snapshot(run->plan);
    const char *root = snapshot ? run->folder : plan_project(run->plan);
    AUTO_MANIFEST code = {0};
    AUTO_STRVEC folders = {0};
    size_t next = 0;

    strvec_add(&folders, root);
    strvec_add_unique(&folders, run->cwd);
    for (int depth = 0; depth < SEARCH_DEPTH; depth++)
        for (size_t end = MIN(folders.count, SEARCH_FOLDERS); next < end; next++)
            search_folder(folders.items[next], links, &folders);
    if (snapshot)
        snapshot_load(run->store, snapshot, &code, NULL);
    for (size_t i = 0; i < code.count; i++)
        if (code.items[i].kind == ITEM_LINKED || code.items[i].kind == ITEM_SYMLINK)
            strvec_add_owned(
                links,
                path_join(code.items[i].sharing == SHARE_OWN ? plan_project(run->plan) : root,
                          code.items[i].path));
}

/* The outermost of the paths that holds `path`, or NULL. */
static const char *cover_of(const struct strvec *shown, const char *path)
{
    const char *cover = NULL;

    for (size_t i = 0; i < shown->count; i++)
        if (path_below(shown->items[i], path) &&
            (!cover || strlen(shown->items[i]) < strlen(cover)))
            cover = shown->items[i];
    return cover;
}

/* Where the first link below `cover` on the way to `path` sends it, or NULL if there is none. */
static char *redirection(const char *cover, const char *path)
{
    for (const char *end = path + strlen(cover); *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *target = file_read_link(part);
        if (!target)
            continue;
        AUTO_FREE char *parent = path_parent(part);
        AUTO_FREE char *joined = path_join(parent, target);
        AUTO_FREE char *whole = xformat("%s%s", joined, end);
        return path_normalize(whole);
    }
    return NULL;
}

static size_t count_below(const struct strvec *shown, const char *folder)
{
    size_t count = 0;

    for (size_t i = 0; i < shown->count; i++) {
        const char *rest = path_below(folder, shown->items[i]);
        count += rest && !strchr(rest, '/');
    }
    return count;
}

/* Inside a mount the container meets the host's links, so their far ends are needed too. */
static void show(struct strvec *shown, const char *wanted)
{
    AUTO_FREE char *path = path_normalize(wanted);

    for (int hops = 0; path && hops < LINK_HOPS && !belongs_to_image(path); hops++) {
        const char *cover = cover_of(shown, path);
        struct stat info;
        if (cover) {
            string_replace(&path, redirection(cover, path));
        } else if (stat(path, &info) == 0) {
            AUTO_FREE char *parent = path_parent(path);
            bool crowded = count_below(shown, parent) >= FILES_APART && !belongs_to_image(parent);
            strvec_add(shown, crowded ? parent : path);
        } else {
            return;
        }
    }
}

/* What is saved outside a mount would vanish with the container. */
static void add_output(struct strvec *wanted, const struct assignment *run, const char *key)
{
    AUTO_FREE char *path = assignment_path(run, key);

    if (!path || path_below(run->cwd, path))
        return;
    AUTO_FREE char *folder = path_parent(path);
    while (pattern_has_wildcards(json_get_text(run->settings, key)) &&
           pattern_has_wildcards(folder) && !file_exists(folder)) {
        string_replace(&path, folder);
        folder = path_parent(path);
    }
    if (belongs_to_image(folder))
        string_replace(&folder, xstrdup(path));
    else
        folder_make(folder, NULL);
    strvec_add(wanted, folder);
}

static bool has_target(const struct mounts *mounts, size_t among, const char *path)
{
    for (size_t i = 0; i < among; i++)
        if (text_equal(mounts->items[i].target, path))
            return true;
    return false;
}

static int add_chosen(struct mounts *mounts, const struct assignment *run, struct error *err)
{
    const json_t *list = json_object_get(spec_container(run->settings), "mounts");

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *mount = json_array_get(list, i);
        const char *written = json_get_text_or(mount, "source", "");
        AUTO_FREE char *source = template_fill(written, run->params);
        AUTO_FREE char *target =
            template_fill(json_get_text_or(mount, "target", written), run->params);
        if (!file_exists(source))
            return error_set(err, "%s has no %s to mount in the container", host_name(), source);
        mounts_add(mounts, source, target, json_get_bool(mount, "read_only"));
    }
    return 0;
}

static int by_target(const void *a, const void *b)
{
    return strcmp(((const struct mount *)a)->target, ((const struct mount *)b)->target);
}

int mounts_for_run(struct mounts *mounts, const struct assignment *run, const char *program,
                   const struct strvec *more, struct error *err)
{
    AUTO_FREE char *beside = path_parent(program);
    AUTO_FREE char *hook = path_join(beside, "stint-python");
    AUTO_STRVEC wanted = {0};
    AUTO_STRVEC shown = {0};

    if (add_chosen(mounts, run, err) < 0)
        return -1;
    mounts_add(mounts, program, program, true);
    if (file_is_folder(hook))
        mounts_add(mounts, hook, hook, true);
    size_t fixed = mounts->count;

    /* The whole submission's folder, since a run may read those that it needs. */
    if (json_get_text(run->plan->head, "runs_dir"))
        strvec_add_owned(&wanted, runs_root(run->plan));
    strvec_add_all(&wanted, WORDS(plan_project(run->plan), run->folder, run->records, run->cwd));
    /* What lies beside the project, such as its .git. */
    if (json_get_text(json_object_get(run->plan->head, "code"), "nest"))
        strvec_add_owned(&wanted,
                         naming_dir(run->plan, run->index) ?: run_enclosure(run->plan, run->index));
    strvec_add_all(&wanted, strvec_words(more));
    add_output(&wanted, run, "checkpoint");
    add_output(&wanted, run, "continue_file");
    find_links(run, &wanted);
    json_add_to_strvec(json_object_get(snapshot_git(run->plan), "folders"), &wanted);
    /* A new mount can cover an earlier one and so bring more links into view. */
    for (size_t before = SIZE_MAX; before != shown.count;) {
        before = shown.count;
        for (size_t i = 0; i < wanted.count; i++)
            show(&shown, wanted.items[i]);
    }
    for (size_t i = 0; i < shown.count; i++)
        if (cover_of(&shown, shown.items[i]) == shown.items[i] &&
            !has_target(mounts, fixed, shown.items[i]))
            mounts_add(mounts, shown.items[i], shown.items[i], false);
    qsort(mounts->items, mounts->count, sizeof *mounts->items, by_target);
    return 0;
}
