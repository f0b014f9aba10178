#include "snapshot/snapshot.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/spec.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pool.h"
#include "os/progress.h"
#include "os/system.h"
#include "snapshot/edits.h"
#include "snapshot/git.h"
#include "snapshot/git_freeze.h"
#include "snapshot/objects.h"

enum {
    MOST_LEFT_OUT = 5,
    LOOK_AHEAD = 4096,
    FILES_FOR_A_THREAD = 20,
    FILES_FOR_ONE_SYNC = 2000 /* It also waits for what others have written to that disk. */
};

/* A cache that spares reading a file whose size and times have not changed. */
struct known_file {
    struct hash stamp;
    struct hash content;
};

static int compare_stamps(const void *a, const void *b)
{
    return memcmp(a, b, HASH_LENGTH);
}

/* Items whose files must be read. */
struct reading {
    const struct store *store;
    const char *root;
    bool keep;
    struct item **items;
    size_t count;
    char **staged; /* By item, if they are to share a sync. */
    struct progress *progress;
};

static void reading_free(struct reading *reading)
{
    free(reading->items);
}

static int read_item(size_t number, void *context, struct error *err)
{
    const struct reading *reading = context;
    struct item *item = reading->items[number];
    AUTO_FREE char *path = path_join(reading->root, item->path);
    AUTO_STRBUF content = {0};

    if (file_read(path, &content, err) < 0)
        return -1;
    item->size = (long)content.length;
    progress_step(reading->progress);
    if (reading->staged)
        return object_stage(reading->store, &content, &item->hash, &reading->staged[number], err);
    if (reading->keep)
        return object_add(reading->store, &content, &item->hash, err);
    item->hash = hash_bytes(content.data, content.length);
    return 0;
}

static int commit_item(size_t number, void *context, struct error *err)
{
    const struct reading *reading = context;

    return object_commit(reading->store, &reading->items[number]->hash, reading->staged[number],
                         err);
}

static int read_items(struct reading *reading, struct error *err)
{
    size_t count = reading->count;
    size_t workers = MIN(count / FILES_FOR_A_THREAD, OBJECT_WRITERS);
    AUTO_PROGRESS progress = {"freezing the code", .total = count};
    AUTO_FREE char **staged = reading->staged =
        !IS_CLIENT && reading->keep && count >= FILES_FOR_ONE_SYNC ? xcalloc(count, sizeof *staged)
                                                                   : NULL;

    reading->progress = &progress;
    bool failed = pool_try(count, workers, read_item, reading, err) < 0 ||
                  (!IS_CLIENT && staged &&
                   (disk_sync(reading->store->home, err) < 0 ||
                    pool_try(count, workers, commit_item, reading, err) < 0));
    for (size_t i = 0; staged && i < count; i++) {
        if (failed && staged[i])
            unlink(staged[i]);
        free(staged[i]);
    }
    reading->progress = NULL;
    return failed ? -1 : 0;
}

/* `cache` may be NULL. */
static int hash_contents(const struct store *store, const char *root, const char *cache, bool keep,
                         struct scan *scan, struct error *err)
{
    CLEANUP(reading_free) struct reading unknown = {store, root, .keep = keep};
    AUTO_STRBUF before = {0};
    AUTO_FREE struct known_file *files = xcalloc(scan->manifest.count, sizeof *files);
    size_t count = 0;
    bool learned = false;

    if (cache)
        file_read(cache, &before, NULL);
    for (size_t i = 0; i < scan->manifest.count; i++) {
        struct item *item = &scan->manifest.items[i];
        if (!item_has_content(item))
            continue;
        files[i].stamp = item->hash;
        const struct known_file *known =
            bsearch(&files[i], strbuf_text(&before), before.length / sizeof *files, sizeof *files,
                    compare_stamps);
        if (known && !known->content.hex[HASH_LENGTH] &&
            hash_parse(&item->hash, known->content.hex))
            continue;
        *APPEND(unknown.items, unknown.count) = item;
        learned = learned || !strvec_sorted_has(&scan->recent, item->path);
    }
    if (read_items(&unknown, err) < 0)
        return -1;
    if (!learned || !keep || !cache)
        return 0;
    for (size_t i = 0; i < scan->manifest.count; i++) {
        const struct item *item = &scan->manifest.items[i];
        if (item_has_content(item) && !strvec_sorted_has(&scan->recent, item->path))
            files[count++] = (struct known_file){files[i].stamp, item->hash};
    }
    qsort(files, count, sizeof *files, compare_stamps);
    cache_save(cache, &(struct strbuf){.data = (char *)files, .length = count * sizeof *files});
    return 0;
}

/* Looks a little way on from `cursor`, in a manifest's text. */
static bool is_listed_soon(const struct strbuf *text, size_t *cursor, const struct hash *hash)
{
    const char *from = strbuf_text(text) + *cursor;
    const char *found =
        memmem(from, MIN(text->length - *cursor, LOOK_AHEAD), hash->hex, HASH_LENGTH);

    *cursor += found ? (size_t)(found - from) : 0;
    return found && found[-1] == '"' && found[-2] == ',' &&
           isdigit((unsigned char)found[HASH_LENGTH + 2]);
}

/* The cache may know a file whose object gc has freed since. Gives how many it has read anew.
 * `fresh` gets the objects that the earlier snapshot does not vouch for. */
static long restock(const struct store *store, const char *root, struct scan *scan,
                    struct manifest *fresh, struct error *err)
{
    CLEANUP(reading_free) struct reading missing = {store, root, .keep = true};
    AUTO_STRBUF earlier = {0};
    struct hash id;
    size_t cursor = 0;

    if (scan->earlier && hash_parse(&id, scan->earlier) && snapshot_keep(store, &id) &&
        snapshot_read(store, id.hex, &earlier, NULL) < 0)
        strbuf_free(&earlier);
    for (size_t i = 0; i < scan->manifest.count; i++) {
        struct item *item = &scan->manifest.items[i];
        if (!item_has_content(item) || is_listed_soon(&earlier, &cursor, &item->hash))
            continue;
        if (!object_keep(store, &item->hash))
            *APPEND(missing.items, missing.count) = item;
        else if (earlier.length)
            manifest_add(fresh, item->kind, item->path)->hash = item->hash;
    }
    return read_items(&missing, err) < 0 ? -1 : (long)missing.count;
}

static struct hash manifest_id(const struct manifest *manifest, struct strbuf *text)
{
    strbuf_set_length(text, 0);
    manifest_write(manifest, text);
    return hash_bytes(text->data, text->length);
}

static int seal(const struct store *store, const char *root, struct scan *scan, bool keep,
                struct hash *id, struct error *err)
{
    const struct manifest *manifest = &scan->manifest;
    AUTO_STRBUF text = {0};

    *id = manifest_id(manifest, &text);
    if (!keep || snapshot_keep(store, id))
        return 0;
    AUTO_MANIFEST fresh = {0};
    long read_anew = restock(store, root, scan, &fresh, err);
    if (read_anew < 0)
        return -1;
    if (read_anew)
        *id = manifest_id(manifest, &text);
    return snapshot_add(store, fresh.count && !read_anew ? &fresh : manifest, &text, err);
}

static int lay_edits(const struct scan_request *project, const char *ref, const char *export,
                     struct scan *scan, struct error *err)
{
    AUTO_SCAN live = {0};

    if (!spec_with_edits(project->settings))
        return 0;
    if (scan_project(&live, project, err) < 0 ||
        edits_apply(&(struct edits_request){project->root, &live.manifest, ref, export},
                    &scan->laid, err) < 0)
        return -1;
    scan->edited = scan->laid.count;
    return 0;
}

/* The commit's files, and links to what today's project ignores. */
static int scan_commit(const struct scan_request *project, const char *ref, const char *export,
                       struct scan *scan, struct strvec *submodules, struct error *err)
{
    struct scan_request exported = *project;
    struct scan_request live = *project;
    AUTO_SCAN links = {0};

    exported.root = export;
    exported.take_all = true;
    live.links_only = true;
    scan->commit = git_resolve(project->root, ref, err);
    scan->branch = xstrdup(ref);
    if (!scan->commit || git_export(project->root, scan->commit, export, submodules, err) < 0 ||
        lay_edits(project, ref, export, scan, err) < 0 || scan_project(scan, &exported, err) < 0 ||
        scan_project(&links, &live, err) < 0)
        return -1;
    for (size_t i = 0; i < links.manifest.count; i++) {
        const struct item *live_item = &links.manifest.items[i];
        if (!manifest_provides(&scan->manifest, live_item->path))
            manifest_add_like(&scan->manifest, live_item, live_item->path);
    }
    strvec_add_all(&scan->left_out, strvec_words(&links.left_out));
    strvec_add_all(&scan->taken, strvec_words(&links.taken));
    scan->climb = links.climb;
    scan->in_git = true;
    manifest_sort(&scan->manifest);
    return 0;
}

/* A flag's "../data" counts from where it was typed. */
static void add_typed_links(const struct stage *stage, const char *subfolder, json_t *links)
{
    const json_t *typed = spec_links(json_object_get(stage->layers, "flags"));

    for (size_t i = 0; *subfolder && i < json_array_size(links); i++) {
        for (size_t j = 0; j < json_array_size(typed); j++) {
            if (json_array_get(links, i) != json_array_get(typed, j) ||
                !path_climb(json_text_at(typed, j)))
                continue;
            AUTO_FREE char *path = path_from(subfolder, json_text_at(typed, j));
            AUTO_FREE char *rooted = xformat("/%s", path);
            json_array_set_new(links, i, json_text(rooted));
        }
    }
}

/* One snapshot serves every stage, so it heeds the outputs and links of them all. */
static void add_stage_paths(const json_t *stage, json_t *settings, struct strvec *written)
{
    for (const char *const *key = WORDS(KEY(outputs), KEY(links)); *key; key++) {
        json_t *list = json_array();
        json_array_extend(list, json_object_get(settings, *key));
        json_array_extend(list, json_object_get(stage, *key));
        json_object_set_new(settings, *key, list);
    }
    if (json_object_get(stage, KEY(dir)))
        json_array_append(spec_dirs(settings), json_object_get(stage, KEY(dir)));
    for (const char *const *key = WORDS(KEY(checkpoint), KEY(continue_file)); *key; key++)
        if (json_get_text(stage, *key))
            strvec_add_unique(written, json_get_text(stage, *key));
}

/* The names of the project's folder and of those above it, `count` in all. NULL for none. */
static char *last_names(const char *project, size_t count)
{
    const char *start = project + strlen(project);

    while (count && start > project)
        count -= *--start == '/';
    return *start ? xstrdup(start + 1) : NULL;
}

/* Those that the commands name in ignored folders. Of one that is new, its folder is enough. */
static json_t *destinations(const char *project, const struct scan *scan)
{
    AUTO_JSON *found = json_object();
    AUTO_STRVEC paths = {0};

    for (const char *const *path = strvec_words(&scan->named.written); *path; path++) {
        for (const char *end = *path; (end = strchr(end + 1, '/'));) {
            AUTO_FREE char *folder = xstrndup(*path, (size_t)(end - *path));
            const struct item *item = manifest_find(&scan->manifest, folder);
            if (!item || item->sharing != SHARE_OWN)
                continue;
            AUTO_FREE char *full = path_join(project, *path);
            size_t length = strlen(*path);
            for (; !file_exists(full); string_replace(&full, path_parent(full)))
                length = strlen(full) - strlen(project) - 1 - strlen(path_name(full));
            json_object_setn_nocheck(found, *path, length, json_true());
        }
    }
    json_get_keys(found, &paths);
    strvec_sort(&paths);
    return paths.count ? json_words(strvec_words(&paths)) : NULL;
}

/* A run does well enough without git, so a repository that cannot be read only gets a note. */
static void add_git(const struct git_freeze_request *request, json_t *code, struct scan *scan)
{
    AUTO_ERROR err = {0};
    struct frozen_git git = {0};

    if (git_freeze(request, &git, &err) < 0) {
        note("git will not work in the runs: %s", err.message);
    } else if (*git.snapshot.hex) {
        json_t *object = json_ensure_object(code, "git");
        json_set_text(object, "snapshot", git.snapshot.hex);
        json_set_long(object, "climb", (long)git.climb);
        if (!scan->is_for_a_host)
            json_object_set_new(object, "folders", json_words(strvec_words(&git.folders)));
        scan->climb = MAX(scan->climb, git.climb);
    }
    strvec_free(&git.folders);
}

json_t *snapshot_take(const struct store *store, const struct plan *plan, const json_t *settings,
                      bool keep, struct scan *scan, struct error *err)
{
    const char *project = plan_project(plan);
    const char *subfolder = plan_subfolder(plan);
    const char *ref = spec_ref(settings);
    AUTO_FREE char *cache =
        ref ? NULL : store_path(store, CACHE_FILE_HASHES, hash_text(project).hex);
    AUTO_FREE char *export = ref ? store_temporary(store) : NULL;
    const char *root = ref ? export : project;
    AUTO_JSON *combined = json_copy((json_t *)settings);
    AUTO_STRVEC written = {0};
    AUTO_STRVEC submodules = {0};

    json_object_set_new(combined, KEY(dirs), json_array());
    named_paths_find(&scan->named, plan);
    for (size_t i = 0; i < plan->stage_count; i++) {
        add_stage_paths(plan->stages[i].settings, combined, &written);
        add_typed_links(&plan->stages[i], subfolder, spec_links(combined));
    }
    for (size_t i = 0; i < plan->job_count; i++) {
        AUTO_JSON *job = plan_job_at(plan, i);
        add_stage_paths(job, combined, &written);
    }
    struct scan_request request = {
        .root = project,
        .project = project,
        .settings = combined,
        .named = &scan->named,
        .written = strvec_words(&written),
        .subfolder = subfolder,
        .skipped = WORDS(store->home, json_get_text(plan->head, "runs_dir")),
    };
    struct hash id;

    bool failed = (ref ? scan_commit(&request, ref, export, scan, &submodules, err)
                       : scan_project(scan, &request, err)) < 0 ||
                  hash_contents(store, root, cache, keep, scan, err) < 0 ||
                  seal(store, root, scan, keep, &id, err) < 0;
    if (export)
        tree_remove(export, NULL);
    if (failed)
        return err->is_usage ? NULL : (error_wrap(err, "cannot freeze the code"), NULL);

    json_t *code = json_object();
    json_set_text(code, "snapshot", id.hex);
    json_set_text(code, "commit", scan->commit);
    json_set_text(code, "branch", scan->branch);
    json_set_bool(code, "edited", scan->edited);
    if (keep)
        add_git(&(struct git_freeze_request){store, project, scan, ref, &submodules}, code, scan);
    AUTO_FREE char *nest = last_names(project, scan->climb);
    json_set_text(code, "nest", nest);
    json_t *left_out = scan->left_out.count ? json_array() : NULL;
    for (size_t i = 0; i < MIN(scan->left_out.count, MOST_LEFT_OUT); i++)
        json_array_append_new(left_out, json_text(scan->left_out.items[i]));
    json_object_set_new(code, "left_out", left_out);
    json_object_set_new(code, "written", destinations(project, scan));
    return code;
}
