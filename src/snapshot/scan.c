#include "snapshot/scan.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/settings.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/git.h"
#include "snapshot/patterns.h"

enum {
    RECENT_SECONDS = 2
};

static const char *const usual_outputs[] = {"checkpoints", "outputs",        "runs",        "logs",
                                            "wandb",       "lightning_logs", "__pycache__", "*.pt",
                                            "*.pth",       "*.ckpt",         NULL};

/* What one repository ignores: git's own answer, or else its .gitignore files as we read them. */
struct ignores {
    const char *base;
    bool from_git;
    struct git_status status;
    struct patterns patterns;
};

struct walk {
    struct scan *scan;
    const struct scan_request *request;
    struct patterns outputs;
    struct patterns links;
    long link_above;
    long max_files;
    long max_bytes;
    long files;
    long bytes;
    double now;
    struct error *err;
};

void scan_free(struct scan *scan)
{
    manifest_free(&scan->manifest);
    strvec_free(&scan->recent);
    strvec_free(&scan->large);
    string_replace(&scan->commit, NULL);
    string_replace(&scan->branch, NULL);
}

static void ignores_free(struct ignores *ignores)
{
    git_status_free(&ignores->status);
    patterns_free(&ignores->patterns);
}

static void ignores_open(struct ignores *ignores, struct walk *walk, const char *base)
{
    AUTO_FREE char *folder = path_join(walk->request->root, base);
    AUTO_ERROR err = {0};
    int answer = git_read_status(folder, &ignores->status, &err);

    if (answer < 0)
        note("going by .gitignore alone, since git failed in %s: %.*s", folder,
             (int)strcspn(err.message, "\n"), err.message);
    ignores->base = base;
    ignores->from_git = answer > 0;
    walk->scan->edited = walk->scan->edited || (ignores->from_git && ignores->status.edited);
}

static bool is_ignored(const struct ignores *ignores, const char *path, bool is_folder)
{
    if (!ignores->from_git)
        return patterns_match(&ignores->patterns, path, is_folder);
    return strvec_sorted_has(&ignores->status.ignored,
                             *ignores->base ? path_below(ignores->base, path) : path);
}

/* Names the top-level folder that holds the most of what is over the limit. */
static int refuse_size(const struct walk *walk)
{
    const struct manifest *manifest = &walk->scan->manifest;
    bool by_count = walk->files > walk->max_files;
    AUTO_JSON *totals = json_object();
    AUTO_FREE char *largest = xstrdup(".");

    for (size_t i = 0; i < manifest->count; i++) {
        const char *path = manifest->items[i].path;
        AUTO_FREE char *top = strchr(path, '/') ? xstrndup(path, strcspn(path, "/")) : xstrdup(".");
        json_set_long(totals, top,
                      json_get_long(totals, top) + (by_count ? 1 : manifest->items[i].size));
        if (json_get_long(totals, top) > json_get_long(totals, largest))
            string_replace(&largest, TAKE(top));
    }
    AUTO_FREE char *limit =
        by_count ? xformat("%ld files", walk->max_files) : size_format(walk->max_bytes);
    return error_usage(walk->err,
                       "the snapshot would hold more than %s, and the largest folder is '%s'; add "
                       "it to .gitignore or links, or raise %s",
                       limit, largest, by_count ? "--snapshot-max-files" : "--snapshot-max-size");
}

static int add_file(struct walk *walk, const char *path, const struct stat *info)
{
    struct item *item = manifest_add(&walk->scan->manifest,
                                     info->st_mode & S_IXUSR ? ITEM_PROGRAM : ITEM_FILE, path);
    const long stamp[] = {info->st_size,         (long)info->st_ino,   info->st_mtim.tv_sec,
                          info->st_mtim.tv_nsec, info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    AUTO_STRBUF key = {0};

    strbuf_add(&key, stamp, sizeof stamp);
    strbuf_add_text(&key, path);
    item->hash = hash_bytes(key.data, key.length);
    item->size = info->st_size;
    item->is_private = !(info->st_mode & (S_IRGRP | S_IROTH));
    if ((double)MAX(info->st_mtime, info->st_ctime) > walk->now - RECENT_SECONDS - 1)
        strvec_add(&walk->scan->recent, path);
    walk->files++;
    walk->bytes += info->st_size;
    /* Past the limit, go on only as far as it takes to be fairly sure which folder is to blame. */
    return walk->files > 5 * walk->max_files + 1000 ? refuse_size(walk) : 0;
}

/* The copy stands elsewhere: a link out of the project must be absolute, one into it relative. */
static void add_symlink(struct walk *walk, const char *path, const char *full)
{
    AUTO_FREE char *target = file_read_link(full);
    AUTO_FREE char *parent = path_parent(full);

    if (!target)
        return;
    AUTO_FREE char *joined = path_join(parent, target);
    AUTO_FREE char *absolute = path_normalize(joined);
    const char *inside = path_below(walk->request->root, absolute);
    AUTO_STRBUF relative = {0};
    for (const char *c = path; (c = strchr(c, '/')); c++)
        strbuf_add_text(&relative, "../");
    strbuf_add_text(&relative, inside && *inside ? inside : ".");
    bool keeps = walk->request->take_all || (*target == '/') == !inside;
    manifest_add(&walk->scan->manifest, ITEM_SYMLINK, path)->target = keeps ? TAKE(target)
                                                                      : inside
                                                                          ? strbuf_take(&relative)
                                                                          : TAKE(absolute);
}

static bool holds(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    return file_exists(path);
}

static int walk_folder(struct walk *walk, const char *folder, struct ignores *ignores);

static int enter_folder(struct walk *walk, const char *path, const char *full,
                        struct ignores *ignores)
{
    CLEANUP(ignores_free) struct ignores own = {0};
    size_t before = walk->scan->manifest.count;

    if (ignores && !walk->request->take_all && holds(full, ".git")) {
        ignores_open(&own, walk, path);
        ignores = &own;
    }
    if (walk_folder(walk, path, ignores) < 0)
        return -1;
    if (walk->scan->manifest.count == before && !walk->request->links_only)
        manifest_add(&walk->scan->manifest, ITEM_FOLDER, path);
    return 0;
}

/* With `ignores` NULL, the entry is inside an ignored folder. */
static int visit(struct walk *walk, const char *path, struct ignores *ignores)
{
    AUTO_FREE char *full = path_join(walk->request->root, path);
    const struct scan_request *request = walk->request;
    struct stat info;

    if (lstat(full, &info) < 0)
        return errno == ENOENT ? 0 : error_errno(walk->err, "cannot read %s", full);
    bool is_folder = S_ISDIR(info.st_mode);
    if (words_find(request->skipped, full) >= 0 ||
        !(is_folder || S_ISREG(info.st_mode) || S_ISLNK(info.st_mode)))
        return 0;
    bool ignored = !request->take_all && (!ignores || is_ignored(ignores, path, is_folder));
    bool too_large = S_ISREG(info.st_mode) && info.st_size > walk->link_above &&
                     !request->take_all && !request->links_only;
    /* An environment holds its own path in its scripts, so a copy would not work. */
    bool is_environment =
        is_folder && !request->take_all && (holds(full, "pyvenv.cfg") || holds(full, "conda-meta"));
    bool must_link = patterns_match(&walk->links, path, is_folder);

    if (!must_link && (ignored || too_large) && patterns_match(&walk->outputs, path, is_folder)) {
        if (!ignored)
            note("%s is too large to freeze and is named like an output, so runs start without it; "
                 "if they read it, add it to links",
                 path);
        return 0;
    }
    bool leads_on =
        ignored && is_folder &&
        (patterns_reach_into(&walk->outputs, path) || path_below(path, request->subfolder));
    if (must_link || too_large || is_environment || (ignored && !leads_on)) {
        manifest_add(&walk->scan->manifest, ITEM_LINKED, path);
        if (too_large && !ignored && !must_link)
            strvec_add(&walk->scan->large, path);
        return 0;
    }
    if (is_folder)
        return enter_folder(walk, path, full, ignored ? NULL : ignores);
    if (request->links_only)
        return 0;
    if (S_ISREG(info.st_mode))
        return add_file(walk, path, &info);
    add_symlink(walk, path, full);
    return 0;
}

static int walk_folder(struct walk *walk, const char *folder, struct ignores *ignores)
{
    AUTO_FREE char *full = path_join(walk->request->root, folder);
    AUTO_STRVEC names = {0};

    if (folder_list(full, &names, walk->err) < 0)
        return -1;
    if (ignores && !ignores->from_git && strvec_has(&names, ".gitignore")) {
        AUTO_FREE char *file = path_join(full, ".gitignore");
        patterns_add_file(&ignores->patterns, folder, file);
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        if (!text_equal(names.items[i], ".git") && visit(walk, path, ignores) < 0)
            return -1;
    }
    return 0;
}

static void add_listed(struct patterns *patterns, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *written = json_text_at(list, i);
        patterns_add(patterns, "", written + (text_after(written, "./") != NULL));
    }
}

/* A path that the program writes, from its own folder. Any {param} in it may be anything. */
static void add_written_path(struct walk *walk, const char *written)
{
    AUTO_STRBUF glob = {0};

    if (strchr("/$~", *written))
        return;
    strbuf_format(&glob, "/%s/", walk->request->subfolder);
    for (const char *c = written; *c; c++) {
        const char *close = *c == '{' ? strchr(c, '}') : NULL;
        strbuf_add(&glob, close ? "*" : c, 1);
        c = close ? close : c;
    }
    AUTO_FREE char *pattern = path_normalize(glob.data);
    patterns_add(&walk->outputs, "", pattern);
}

/* A path in `links` that an earlier stage has yet to make. */
static void add_links_to_come(struct scan *scan, const struct scan_request *request)
{
    const json_t *links = json_object_get(request->settings, "links");

    for (size_t i = 0; !request->take_all && i < json_array_size(links); i++) {
        AUTO_FREE char *rooted = xformat("/%s", json_text_at(links, i));
        AUTO_FREE char *path = path_normalize(rooted);
        if (!strpbrk(path, "*?[!") && !holds(request->root, path + 1) &&
            !manifest_provides(&scan->manifest, path + 1))
            manifest_add(&scan->manifest, ITEM_LINKED, path + 1);
    }
}

static long size_setting(const json_t *settings, const char *key, const char *fallback)
{
    long bytes = 0;

    size_parse(json_get_text_or(settings, key, fallback), &bytes);
    return bytes;
}

int scan_project(struct scan *scan, const struct scan_request *request, struct error *err)
{
    CLEANUP(ignores_free) struct ignores ignores = {.base = "", .from_git = true};
    struct walk walk = {
        .scan = scan,
        .request = request,
        .now = clock_now(),
        .err = err,
        .link_above = size_setting(request->settings, "link_above", "10M"),
        .max_bytes = size_setting(request->settings, "snapshot_max_size", "500M"),
        .max_files = settings_number(request->settings, "snapshot_max_files", 20000),
    };

    for (const char *const *name = usual_outputs; *name; name++)
        patterns_add(&walk.outputs, "", *name);
    add_listed(&walk.outputs, json_object_get(request->settings, "outputs"));
    for (const char *const *written = request->written; *written; written++)
        add_written_path(&walk, *written);
    add_listed(&walk.links, json_object_get(request->settings, "links"));
    if (!request->take_all)
        ignores_open(&ignores, &walk, "");
    if (!request->take_all && ignores.from_git) {
        scan->commit = TAKE(ignores.status.commit);
        scan->branch = TAKE(ignores.status.branch);
    }
    int result = walk_folder(&walk, "", &ignores);
    add_links_to_come(scan, request);
    if (result == 0 && (walk.files > walk.max_files || walk.bytes > walk.max_bytes))
        result = refuse_size(&walk);
    patterns_free(&walk.outputs);
    patterns_free(&walk.links);
    manifest_sort(&scan->manifest);
    strvec_sort(&scan->recent);
    return result;
}
