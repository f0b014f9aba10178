#include "client/remote/mirror.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "client/remote/delta.h"
#include "config/config.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/checkout.h"
#include "snapshot/objects.h"
#include "snapshot/patterns.h"
#include "store/layout.h"

enum {
    NAMES_SHOWN = 8
};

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

static bool is_as_sent(const struct item *item, const char *path)
{
    AUTO_FREE char *target = item->target ? file_read_link(path) : NULL;
    struct stat info;

    return lstat(path, &info) == 0 && (item->kind == ITEM_FOLDER ? S_ISDIR(info.st_mode)
                                       : item->target            ? text_equal(target, item->target)
                                                      : checkout_has_content(item, path, &info));
}

struct update {
    const struct store *store;
    const char *root;
    const char *record; /* The manifest of what stint has put there. */
    bool is_git;        /* Which rewrites its own files, and has none of the user's. */
    struct strvec
        differing; /* The host's own files that stand where others of the project would. */
};

/* A file that was changed on the host is left, or set aside if a new version needs its place. */
static int withdraw(const struct update *update, const struct manifest *gone,
                    const struct manifest *coming, struct error *err)
{
    for (size_t i = 0; i < gone->count; i++) {
        const struct item *item = &gone->items[i];
        AUTO_FREE char *path = path_join(update->root, item->path);
        if (!is_ours(update->root, item) || !(update->is_git || is_as_sent(item, path)) ||
            remove(path) < 0 || manifest_find(coming, item->path))
            continue;
        do
            string_replace(&path, path_parent(path));
        while (!text_equal(path, update->root) && rmdir(path) == 0);
    }
    for (size_t i = 0; i < gone->count; i++) {
        const struct item *item = &gone->items[i];
        AUTO_FREE char *path = path_join(update->root, item->path);
        if (item->kind == ITEM_FOLDER || !manifest_find(coming, item->path) ||
            !is_ours(update->root, item) || !file_exists(path))
            continue;
        AUTO_FREE char *token = unique_token(6);
        AUTO_FREE char *aside = xformat("%s.edited-%s", path, token);
        if (file_move(path, aside, err) < 0)
            return -1;
        note("%s was changed on the host, and is kept there as %s", item->path, aside);
    }
    return 0;
}

/* Adds the line of each item to `ours`, or to `theirs` if the host has a file of that name. */
static void sort_out(struct update *update, const struct manifest *coming, struct strbuf *ours,
                     struct strbuf *theirs)
{
    for (struct item *item = coming->items; item && item < coming->items + coming->count; item++) {
        AUTO_FREE char *path = path_join(update->root, item->path);
        if (!is_ours(update->root, item))
            continue;
        if (update->is_git || text_equal(item->path, CONFIG_NAME))
            unlink(path);
        bool is_taken = item->kind != ITEM_FOLDER && file_exists(path);
        if (is_taken && !is_as_sent(item, path))
            strvec_add(&update->differing, item->path);
        manifest_write(&(struct manifest){item, 1}, is_taken ? theirs : ours);
    }
}

static int bring_up_to_date(struct update *update, const struct strbuf *text, struct error *err)
{
    /* While this is there, the copy is half done. It lists the files that may have been added. */
    AUTO_FREE char *pending = xformat("%s.pending", update->record);
    AUTO_STRBUF before = {0};
    const struct strbuf none = {0};
    AUTO_MANIFEST gone = {0};
    AUTO_MANIFEST coming = {0};
    AUTO_MANIFEST added = {0};
    AUTO_STRBUF ours = {0};
    AUTO_STRBUF theirs = {0};
    AUTO_STRBUF after = {0};

    file_read(update->record, &before, NULL);
    bool is_half_done = file_read(pending, &before, NULL) == 0;
    if (!is_half_done && text_equal(strbuf_text(&before), strbuf_text(text)))
        return 0;
    parse_new_items(is_half_done ? &none : text, &before, &gone);
    parse_new_items(is_half_done ? &none : &before, text, &coming);
    if ((!is_half_done && file_write(pending, "", 0, 0600, err) < 0) ||
        withdraw(update, &gone, &coming, err) < 0)
        return -1;
    /* A private folder may have gone with its last file, and must not come back open. */
    for (const char *line = strbuf_text(text); (line = strstr(line, "[\"folder\",\"")); line++)
        manifest_parse(&added, line, strcspn(line, "\n"));
    sort_out(update, &added, &ours, &theirs);
    sort_out(update, &coming, &ours, &theirs);
    manifest_free(&added);
    manifest_parse(&added, strbuf_text(&ours), ours.length);
    delta_new_lines(&theirs, text, &after);
    if (file_append(pending, &ours, DISPOSABLE, err) < 0 ||
        checkout_restore(update->store, &added, NULL, update->root, err) < 0 ||
        file_publish(update->record, &after, 0600, DURABLE_BYTES, err) < 0)
        return -1;
    unlink(pending);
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

/* Not for a project that is part of a larger repository, nor over a .git of the user's own. */
static int update_git(const struct store *store, const struct request *request, const char *root,
                      const struct strbuf *text, struct error *err)
{
    AUTO_FREE char *record = xformat("%s.stint-git", root);
    AUTO_FREE char *pending = xformat("%s.pending", record);
    AUTO_FREE char *git = path_join(root, ".git");
    bool is_larger = json_get_long(json_object_get(request->code, "git"), "climb");

    if (!file_exists(git))
        unlink(record);
    else if (!file_exists(record) && !file_exists(pending))
        return 0;
    return bring_up_to_date(&(struct update){store, root, record, .is_git = true},
                            is_larger ? &(struct strbuf){0} : text, err);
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
    struct update update = {store, root, record, .is_git = false};
    bool failed = (!request->of_commit || !file_size(record)) &&
                  (bring_up_to_date(&update, &texts[PART_FILES], err) < 0 ||
                   update_git(store, request, root, &texts[PART_GIT], err) < 0);
    json_set_text(request->code, "shadowed", *strvec_words(&update.differing));
    strvec_free(&update.differing);
    if (failed)
        return error_wrap(err, "cannot update %s", root);
    return folder_make(cwd, err) < 0 ? -1 : place_config(root, request, err);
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
    AUTO_FREE char *names = strvec_name_some(&missing, NAMES_SHOWN);
    if (missing.count)
        note("warning: not sent, as they are ignored, large or outside the project, and not on %s "
             "either: %s; if the runs read them, put or link them in %s there",
             request->host, names, root);
    if (kept.length == text->length)
        return 0;
    json_set_text(request->code, "snapshot", hash_bytes(kept.data, kept.length).hex);
    return snapshot_add(store, &(struct manifest){0}, &kept, err);
}
