#include "remote/mirror.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "remote/delta.h"
#include "snapshot/checkout.h"
#include "snapshot/objects.h"
#include "snapshot/patterns.h"
#include "spec/config.h"

enum {
    NAMES_SHOWN = 8
};

char *mirror_path(const struct store *store, const struct request *request)
{
    const char *name = path_name(request->project);

    return store_path(store, "projects/%.8s/%s", hash_text(request->project).hex,
                      *name ? name : "root");
}

static void parse_new_items(const struct strbuf *base, const struct strbuf *text,
                            struct manifest *items)
{
    AUTO_STRBUF lines = {0};

    delta_new_lines(base, text, &lines);
    manifest_parse(items, strbuf_text(&lines), lines.length);
}

/* Behind a link that the user has made there lie the user's own files. */
static bool is_ours(const char *root, const struct item *item)
{
    struct stat info;

    for (const char *end = item->path; (end = strchr(end + 1, '/'));) {
        AUTO_FREE char *folder = xformat("%s/%.*s", root, (int)(end - item->path), item->path);
        if (lstat(folder, &info) == 0 && !S_ISDIR(info.st_mode))
            return false;
    }
    return item->kind != ITEM_LINKED;
}

static void remove_item(const char *root, const struct item *item)
{
    AUTO_FREE char *path = path_join(root, item->path);

    if (item->kind == ITEM_FOLDER ? rmdir(path) < 0 : unlink(path) < 0)
        return;
    do
        string_replace(&path, path_parent(path));
    while (!text_equal(path, root) && rmdir(path) == 0);
}

static int apply_changes(const struct store *store, const char *root, const struct strbuf *before,
                         const struct strbuf *text, struct error *err)
{
    AUTO_MANIFEST gone = {0};
    AUTO_MANIFEST changed = {0};

    parse_new_items(text, before, &gone);
    parse_new_items(before, text, &changed);
    /* A folder whose only file has changed stays, since a job may be working in it. */
    for (size_t i = 0; i < gone.count; i++)
        if (is_ours(root, &gone.items[i]) && !manifest_find(&changed, gone.items[i].path))
            remove_item(root, &gone.items[i]);
    for (size_t i = 0; i < changed.count; i++) {
        struct item *item = &changed.items[i];
        const struct item *old = manifest_find(&gone, item->path);
        AUTO_FREE char *path = path_join(root, item->path);
        if (old && is_ours(root, old))
            (void)remove(path);
        else if (item->kind != ITEM_FOLDER && is_ours(root, item))
            unlink(path);
        if (is_ours(root, item) &&
            checkout_restore(store, &(struct manifest){item, 1}, NULL, root, err) < 0)
            return -1;
    }
    return 0;
}

static int place_config(const char *root, const struct request *request, struct error *err)
{
    AUTO_FREE char *path = path_join(root, CONFIG_NAME);
    AUTO_STRBUF text = {0};

    /* It marks the project's root, even if git did that on the other machine. */
    strbuf_add_text(&text, request->project_config ?: "");
    return file_exists(path) ? 0 : file_publish(path, &text, 0644, DISPOSABLE, err);
}

/* `record` keeps the manifest of what stint has put there. */
static int bring_up_to_date(const struct store *store, const char *root, const char *record,
                            const struct strbuf *text, struct error *err)
{
    AUTO_STRBUF before = {0};

    file_read(record, &before, NULL);
    if (before.length == text->length &&
        memcmp(strbuf_text(&before), strbuf_text(text), text->length) == 0)
        return 0;
    /* With an empty record, a copy that was left half done is written whole the next time. */
    return file_write(record, "", 0, 0644, err) < 0 ||
                   apply_changes(store, root, &before, text, err) < 0 ||
                   file_publish(record, text, 0644, DISPOSABLE, err) < 0
               ? error_wrap(err, "cannot update %s", root)
               : 0;
}

/* Not for a project that is part of a larger repository, nor over a .git of the user's own. */
static int update_git(const struct store *store, const struct request *request, const char *root,
                      const struct strbuf *text, struct error *err)
{
    AUTO_FREE char *record = xformat("%s.stint-git", root);
    AUTO_FREE char *git = path_join(root, ".git");
    bool is_larger = json_get_long(json_object_get(request->code, "git"), "climb");

    if (!file_exists(git))
        unlink(record);
    else if (!file_exists(record))
        return 0;
    return bring_up_to_date(store, root, record, is_larger ? &(struct strbuf){0} : text, err);
}

int mirror_update(const struct store *store, const struct request *request,
                  const struct strbuf texts[PART_COUNT], struct error *err)
{
    AUTO_FREE char *root = mirror_path(store, request);
    AUTO_FREE char *cwd = path_join(root, request->subfolder ?: "");
    AUTO_FREE char *record = xformat("%s.stint-files", root);
    AUTO_FREE char *lock_path = xformat("%s.stint-lock", root);

    if (!file_exists(root))
        unlink(record);
    if (folder_make(root, err) < 0)
        return -1;
    /* Frozen runs never read the copy's code, so a disk without locks risks little. */
    AUTO_CLOSE lock = file_open(lock_path, O_RDWR | O_CREAT, 0600);
    flock(lock, LOCK_EX);
    if ((!request->of_commit || !file_size(record)) &&
        (bring_up_to_date(store, root, record, &texts[PART_FILES], err) < 0 ||
         update_git(store, request, root, &texts[PART_GIT], err) < 0))
        return -1;
    return folder_make(cwd, err) < 0 ? -1 : place_config(root, request, err);
}

static void tell_missing(const struct request *request, const char *root,
                         const struct strvec *missing)
{
    AUTO_STRBUF names = {0};

    for (size_t i = 0; i < MIN(missing->count, NAMES_SHOWN); i++) {
        strbuf_separate(&names, ", ");
        strbuf_add_text(&names, missing->items[i]);
    }
    if (missing->count > NAMES_SHOWN)
        strbuf_format(&names, " and %zu more", missing->count - NAMES_SHOWN);
    AUTO_FREE char *printable = text_printable(strbuf_text(&names));
    if (missing->count)
        note("warning: not sent, as they are ignored, large or outside the project, and not on %s "
             "either: %s; if the runs read them, put or link them in %s there",
             request->host, printable, root);
}

int mirror_check_inputs(const struct store *store, const struct request *request,
                        const struct strbuf *text, struct error *err)
{
    AUTO_FREE char *root = mirror_path(store, request);
    CLEANUP(patterns_free) struct patterns links = {0};
    AUTO_STRVEC missing = {0};
    AUTO_STRBUF kept = {0};

    for (const char *const *link = strvec_words(&request->links); *link; link++)
        patterns_add(&links, "", text_after(*link, "./") ?: *link);
    for (const char *line = strbuf_text(text), *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = (size_t)(end + 1 - line);
        AUTO_MANIFEST one = {0};
        bool is_dropped = false;
        /* Parsing every line would take longer than all the rest. */
        if (!text_after(line, "[\"file\"") && manifest_parse(&one, line, length) && one.count) {
            const struct item *item = one.items;
            AUTO_FREE char *path = xformat("%s/%s", root, item->path);
            bool is_asked_for =
                patterns_match(&links, item->path, true) || strvec_has(&request->links, item->path);
            bool leads_out = item->kind == ITEM_SYMLINK && *item->target == '/';
            bool is_absent = (item->kind == ITEM_LINKED || leads_out) && access(path, F_OK) < 0;
            if (is_absent && (item->sharing != SHARE_GRANTED || is_asked_for))
                strvec_add(&missing, item->path);
            is_dropped = is_absent && !leads_out && !is_asked_for;
        }
        if (!is_dropped)
            strbuf_add(&kept, line, length);
    }
    tell_missing(request, root, &missing);
    if (kept.length == text->length)
        return 0;
    json_set_text(request->code, "snapshot", hash_bytes(kept.data, kept.length).hex);
    return snapshot_add(store, &(struct manifest){0}, &kept, err);
}
