#include "snapshot/scan.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/git.h"
#include "snapshot/ignored.h"
#include "snapshot/patterns.h"
#include "store/folder_claim.h"

enum {
    RECENT_SECONDS = 2,
    COPY_OVERHEAD = 256 << 10 /* What making a file costs, in bytes, so that few are copied. */
};

static const char *const usual_outputs[] = {
    "checkpoint",     "checkpoints", "checkpoint-*", "ckpt",    "ckpts",
    "saved_models",   "out",         "output",       "outputs", "results",
    "runs",           "multirun",    "work_dirs",    "log",     "logs",
    "lightning_logs", "tb_logs",     "tensorboard",  "mlruns",  "wandb",
    "__pycache__",    "*.pt",        "*.pth",        "*.ckpt",  "events.out.tfevents.*",
    "nohup.out",      NULL};

/* Editors and linters write here all day, and no result does. */
static const char *const tool_folders[] = {
    ".idea", ".vscode", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".ipynb_checkpoints",
    ".pixi", NULL};

/* What the folder that is being read makes of its entries. */
enum surroundings {
    AMONG_CODE,
    AMONG_OUTPUTS, /* What is ignored here is an output, whatever its name. */
};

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
    struct patterns usual;
    struct patterns outputs; /* Those that the user declared. */
    struct patterns links;
    struct patterns run_folders; /* What `dir` may name. */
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
    named_paths_free(&scan->named);
    strvec_free(&scan->large);
    strvec_free(&scan->left_out);
    strvec_free(&scan->taken);
    strvec_free(&scan->repositories);
    strvec_free(&scan->laid);
    string_replace(&scan->edited_objects, NULL);
    string_replace(&scan->commit, NULL);
    string_replace(&scan->branch, NULL);
}

static void ignores_free(struct ignores *ignores)
{
    git_status_free(&ignores->status);
    patterns_free(&ignores->patterns);
}

static int ignores_open(struct ignores *ignores, struct walk *walk, const char *base)
{
    AUTO_FREE char *folder = path_join(walk->request->root, base);
    AUTO_ERROR err = {0};
    int answer = git_read_status(folder, &ignores->status, &err);

    if (answer < 0 && err.is_usage)
        return error_usage(walk->err, "%s", err.message);
    if (answer < 0)
        note("going by .gitignore alone, since git failed in %s: %.*s", folder,
             (int)strcspn(err.message, "\n"), err.message);
    ignores->base = base;
    ignores->from_git = answer > 0;
    if (ignores->from_git && *base)
        strvec_add(&walk->scan->repositories, base);
    walk->scan->edited = walk->scan->edited || (ignores->from_git && ignores->status.edited);
    return 0;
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
        if (manifest->items[i].kind == ITEM_LINKED)
            continue;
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

/* A commit knows nothing of that. */
static mode_t withheld_in_project(const struct walk *walk, const char *path)
{
    AUTO_FREE char *full = path_join(walk->request->project, path);
    struct stat info;

    return stat(full, &info) == 0 ? mode_withheld(info.st_mode) : 0;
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
    item->withheld =
        walk->request->take_all ? withheld_in_project(walk, path) : mode_withheld(info->st_mode);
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

static int walk_folder(struct walk *walk, const char *folder, struct ignores *ignores,
                       enum surroundings among);

static void add_folder(struct walk *walk, const char *path)
{
    manifest_add(&walk->scan->manifest, ITEM_FOLDER, path)->withheld =
        withheld_in_project(walk, path);
}

static int enter_folder(struct walk *walk, const char *path, const char *full,
                        struct ignores *ignores, enum surroundings among)
{
    CLEANUP(ignores_free) struct ignores own = {0};
    size_t before = walk->scan->manifest.count;

    if (ignores && !walk->request->take_all && folder_has(full, ".git")) {
        if (ignores_open(&own, walk, path) < 0)
            return -1;
        ignores = &own;
    }
    if (walk_folder(walk, path, ignores, among) < 0)
        return -1;
    bool is_empty = walk->scan->manifest.count == before;
    if (is_empty ? !walk->request->links_only || !ignores : withheld_in_project(walk, path))
        add_folder(walk, path);
    return 0;
}

/* Whether a file is copied or cloned is settled once all of them are known. */
static void add_original(struct scan *scan, const char *path, const char *full, bool granted)
{
    struct item *item = manifest_add(&scan->manifest, ITEM_LINKED, path);
    struct stat info;

    if (granted) {
        item->sharing = SHARE_GRANTED;
    } else if (stat(full, &info) == 0 && S_ISREG(info.st_mode)) {
        item->sharing = SHARE_CLONE;
        item->size = info.st_size;
    } else if (lstat(full, &info) == 0 && S_ISDIR(info.st_mode) && !path_is_data(path) &&
               !folder_has(full, CLAIMS_FOLDER)) {
        item->sharing = SHARE_OWN;
    }
}

static bool is_checkpoint(const struct walk *walk, const char *path)
{
    for (const char *const *written = walk->request->written; *written; written++) {
        AUTO_FREE char *declared = path_from(walk->request->subfolder, *written);
        if (text_equal(declared, path) ||
            (strpbrk(declared, "{*") && patterns_match(&walk->outputs, path, true)))
            return true;
    }
    return text_after(path_name(path), "checkpoint-");
}

static bool has_entries(const char *folder)
{
    AUTO_STRVEC names = {0};

    return folder_list(folder, &names, NULL) == 0 && names.count;
}

/* `among` is that of the folder that holds it. */
static int visit_output(struct walk *walk, const char *path, const char *full,
                        enum surroundings among)
{
    const struct scan_request *request = walk->request;
    bool is_folder = file_is_folder(full);
    bool declared = patterns_match(&walk->outputs, path, is_folder);
    /* An output folder itself is named to say where to write; something in it, to be read. */
    bool is_whole = is_folder && among == AMONG_CODE && !text_after(path_name(path), "checkpoint-");

    if (text_equal(path_name(path), "__pycache__"))
        return 0;
    if (!declared && !is_whole && named_is_read(request->named, path)) {
        strvec_add(&walk->scan->taken, path);
        add_original(walk->scan, path, full, false);
        return 0;
    }
    if (is_folder && (patterns_reach_into(&walk->links, path) ||
                      (!declared && named_leads_into(request->named, path))))
        return enter_folder(walk, path, full, NULL, AMONG_OUTPUTS);
    /* A checkpoint that exists would be taken for one to continue from. */
    if (is_whole && !is_checkpoint(walk, path))
        add_folder(walk, path);
    bool may_be_input = named_is_read(request->named, path) ||
                        (!is_folder && among == AMONG_CODE && !strstr(path_name(path), ".out"));
    /* After --ckpt_dir, a trainer writes there and an evaluation reads. */
    bool may_be_either = is_folder &&
                         text_contains_any(path_name(path), WORDS("ckpt", "checkpoint", "model")) &&
                         has_entries(full);
    if (!declared &&
        (strvec_sorted_has(&request->named->written, path) ? may_be_either : may_be_input))
        strvec_add(&walk->scan->left_out, path);
    return 0;
}

/* With `ignores` NULL, the entry is inside an ignored folder. */
static int visit(struct walk *walk, const char *path, struct ignores *ignores,
                 enum surroundings among)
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
    if (is_folder && !request->take_all && folder_has(full, CLAIMS_FOLDER)) {
        if (patterns_match(&walk->links, path, true) || named_is_read(request->named, path) ||
            named_leads_into(request->named, path))
            add_original(walk->scan, path, full, patterns_match(&walk->links, path, true));
        return 0;
    }
    bool ignored = !request->take_all && (!ignores || is_ignored(ignores, path, is_folder));
    bool too_large = S_ISREG(info.st_mode) && info.st_size > walk->link_above &&
                     !request->take_all && !request->links_only;
    /* An environment holds its own path in its scripts, so a copy would not work. */
    bool is_environment = is_folder && !request->take_all && folder_is_environment(full);
    bool granted = patterns_match(&walk->links, path, is_folder) || is_environment;
    bool may_be_output = ignored || too_large || is_folder || S_ISLNK(info.st_mode);
    bool declared = may_be_output && patterns_match(&walk->outputs, path, is_folder);
    bool holds_cwd = path_below(path, request->subfolder);
    bool usual = may_be_output && !holds_cwd && patterns_match(&walk->usual, path, is_folder);

    if (granted) {
        add_original(walk->scan, path, full, true);
        return 0;
    }
    if ((ignored && among == AMONG_OUTPUTS) || ((ignored || too_large) && (declared || usual)) ||
        (declared && S_ISLNK(info.st_mode)))
        return visit_output(walk, path, full, among);
    bool leads_on = ignored && is_folder &&
                    (holds_cwd || patterns_reach_into(&walk->outputs, path) ||
                     patterns_reach_into(&walk->run_folders, path));
    if (too_large || (ignored && !leads_on)) {
        add_original(walk->scan, path, full, words_find(tool_folders, path_name(path)) >= 0);
        if (!ignored)
            strvec_add(&walk->scan->large, path);
        return 0;
    }
    if (is_folder)
        return enter_folder(walk, path, full, ignored ? NULL : ignores,
                            (declared || usual) && !folder_has(full, "__init__.py") ? AMONG_OUTPUTS
                                                                                    : AMONG_CODE);
    if (request->links_only)
        return 0;
    if (S_ISREG(info.st_mode))
        return add_file(walk, path, &info);
    add_symlink(walk, path, full);
    return 0;
}

static int walk_folder(struct walk *walk, const char *folder, struct ignores *ignores,
                       enum surroundings among)
{
    AUTO_FREE char *full = path_join(walk->request->root, folder);
    AUTO_STRVEC names = {0};

    if (folder_list(full, &names, walk->err) < 0)
        return -1;
    if (ignores && !ignores->from_git && strvec_has(&names, ".gitignore")) {
        AUTO_FREE char *file = path_join(full, ".gitignore");
        if (patterns_add_file(&ignores->patterns, folder, file, walk->err) < 0)
            return -1;
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        if (words_find(WORDS(".git", ".DS_Store"), names.items[i]) < 0 &&
            visit(walk, path, ignores, among) < 0)
            return -1;
    }
    return 0;
}

/* Any {param} in it may be anything. */
static void add_named_path(struct patterns *patterns, const char *base, const char *written)
{
    AUTO_STRBUF glob = {0};

    if (strchr("/$~", *written))
        return;
    strbuf_format(&glob, "/%s/", base);
    for (const char *c = written; *c; c++) {
        const char *close = *c == '{' ? strchr(c, '}') : NULL;
        strbuf_add(&glob, close ? "*" : c, 1);
        c = close ? close : c;
    }
    AUTO_FREE char *pattern = path_normalize(glob.data);
    patterns_add(patterns, "", pattern);
}

/* The run gets the whole of ../data for ../data/x, since what lies next to an input is read too. */
static void add_beside(struct walk *walk, const char *path, bool granted)
{
    const char *root = walk->request->root;
    size_t climb = path_climb(path);
    size_t depth = 0;

    for (const char *c = root; (c = strchr(c, '/')) && c[1]; c++)
        depth++;
    if (!climb || climb > depth || strlen(path) < 3 * climb)
        return;
    /* The way may lead down again through the folders that hold the project. */
    for (const char *end = path + 3 * climb - 1; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *full = path_absolute(root, part);
        if (path_below(full, root)) {
            walk->scan->climb = MAX(walk->scan->climb, climb);
            if (text_equal(full, root))
                return;
            continue;
        }
        if (words_find(walk->request->skipped, full) >= 0 || strpbrk(part, "*?") ||
            (!granted && !file_exists(full)))
            return;
        /* One name for one thing, however it was reached. */
        AUTO_FREE char *above = path_parent(full);
        AUTO_STRBUF shortest = {0};
        for (const char *c = path_below(above, root); c; c = strchr(c + 1, '/'))
            strbuf_add_text(&shortest, "../");
        strbuf_add_text(&shortest, path_name(full));
        walk->scan->climb = MAX(walk->scan->climb, climb);
        if (!manifest_provides(&walk->scan->manifest, shortest.data))
            add_original(walk->scan, shortest.data, full, granted);
        return;
    }
}

/*
 * What the walk does not meet: .git, what lies beside the project, and what a stage has yet to
 * make.
 */
static void add_unseen(struct walk *walk)
{
    const struct scan_request *request = walk->request;
    const json_t *links = spec_links(request->settings);

    for (size_t i = 0; i < json_array_size(links); i++) {
        const char *written = json_text_at(links, i);
        AUTO_FREE char *path = path_from("", written + (*written == '/'));
        bool exists = folder_has(request->root, path);
        if (path_climb(path))
            add_beside(walk, path, true);
        else if (!strpbrk(path, "*?[!") && exists == text_equal(path_name(path), ".git") &&
                 !manifest_provides(&walk->scan->manifest, path))
            add_original(walk->scan, path, NULL, true);
    }
    for (const char *const *path = strvec_words(&request->named->read); *path; path++)
        add_beside(walk, *path, false);
    for (const char *const *path = strvec_words(&request->named->written); *path; path++) {
        add_beside(walk, *path, false);
        /* Even if there is no such thing yet, or all runs would make it in one place. */
        walk->scan->climb = MAX(walk->scan->climb, path_climb(*path));
    }
}

struct candidate {
    struct item *item;
    long rank;
};

static int by_rank(const void *a, const void *b)
{
    const struct candidate *x = a;
    const struct candidate *y = b;

    if (x->rank != y->rank)
        return x->rank < y->rank ? -1 : 1;
    if (x->item->size != y->item->size)
        return x->item->size < y->item->size ? -1 : 1;
    return strcmp(x->item->path, y->item->path);
}

/* What a command names comes first, then what is nearest the top: datasets lie deeper. */
static void choose_copies(struct manifest *manifest, const struct scan_request *request)
{
    const struct named_paths *named = request->named;
    long budget = copy_limit(request->settings);
    AUTO_FREE struct candidate *files = NULL;
    size_t count = 0;

    for (struct item *item = manifest->items; item && item < manifest->items + manifest->count;
         item++) {
        if (item->sharing != SHARE_CLONE)
            continue;
        bool is_named =
            named_is_read(named, item->path) || strvec_sorted_has(&named->written, item->path);
        long rank = !is_named;
        for (const char *c = item->path; rank && (c = strchr(c, '/')); c++)
            rank++;
        *APPEND(files, count) = (struct candidate){item, rank};
    }
    if (count)
        qsort(files, count, sizeof *files, by_rank);
    for (size_t i = 0; i < count; i++) {
        long cost = MAX(files[i].item->size, COPY_OVERHEAD);
        if (cost <= budget) {
            files[i].item->sharing = SHARE_COPY;
            budget -= cost;
        } else if (file_may_be_saved(request->project, files[i].item->path, named)) {
            files[i].item->sharing = SHARE_COPY;
        } else if (files[i].item->size < COPY_OVERHEAD) {
            files[i].item->sharing = SHARE_LINK;
        }
    }
    copy_whole(manifest, 0, request->settings, &(long){0});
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
        .link_above = size_setting(request->settings, KEY(link_above), "10M"),
        .max_bytes = size_setting(request->settings, KEY(snapshot_max_size), "500M"),
        .max_files = spec_snapshot_max_files(request->settings) ?: 20000,
    };

    if (!request->take_all && ignores_open(&ignores, &walk, "") < 0)
        return -1;
    for (const char *const *name = usual_outputs; *name; name++)
        patterns_add(&walk.usual, "", *name);
    EACH_PLATFORM (platform)
        if (platform->log_pattern)
            patterns_add(&walk.usual, "", platform->log_pattern);
    patterns_add_list(&walk.outputs, spec_outputs(request->settings));
    for (const char *const *written = request->written; *written; written++)
        add_named_path(&walk.outputs, request->subfolder, *written);
    const json_t *dirs = spec_dirs(request->settings);
    for (size_t i = 0; i < json_array_size(dirs); i++)
        add_named_path(&walk.run_folders, "",
                       path_below(request->root, json_text_at(dirs, i)) ?: "/");
    patterns_add_list(&walk.links, spec_links(request->settings));
    if (!request->take_all && ignores.from_git) {
        scan->in_git = true;
        scan->edited_objects = strbuf_take(&ignores.status.edited_objects);
        scan->status = ignores.status.hash;
        scan->commit = TAKE(ignores.status.commit);
        scan->branch = TAKE(ignores.status.branch);
    }
    int result = walk_folder(&walk, "", &ignores, AMONG_CODE);
    if (!request->take_all)
        add_unseen(&walk);
    if (withheld_in_project(&walk, ""))
        add_folder(&walk, ".");
    choose_copies(&scan->manifest, request);
    if (result == 0 && (walk.files > walk.max_files || walk.bytes > walk.max_bytes))
        result = refuse_size(&walk);
    patterns_free(&walk.usual);
    patterns_free(&walk.outputs);
    patterns_free(&walk.links);
    patterns_free(&walk.run_folders);
    manifest_sort(&scan->manifest);
    strvec_sort(&scan->recent);
    strvec_sort(&scan->large);
    strvec_sort(&scan->left_out);
    strvec_sort(&scan->taken);
    return result;
}
