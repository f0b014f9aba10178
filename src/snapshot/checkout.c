#include "snapshot/checkout.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/objects.h"

static char *link_target(const struct item *item, const char *project)
{
    return item->kind == ITEM_LINKED ? path_join(project, item->path) : xstrdup(item->target);
}

static int restore_item(const struct store *store, const struct item *item, const char *project,
                        const char *path, struct error *err)
{
    AUTO_STRBUF content = {0};

    if (item->kind == ITEM_FOLDER)
        return folder_make(path, err);
    if (!item_has_content(item)) {
        AUTO_FREE char *target = link_target(item, project);
        return symlink(target, path) < 0 ? error_errno(err, "cannot link %s", path) : 0;
    }
    mode_t mode = (item->kind == ITEM_PROGRAM ? 0755 : 0644) & (item->is_private ? 0700 : 0777);
    if (object_read(store, &item->hash, &content, err) < 0)
        return -1;
    return file_publish(path, &content, mode, DISPOSABLE, err);
}

int checkout_restore(const struct store *store, const struct manifest *manifest,
                     const char *project, const char *folder, struct error *err)
{
    AUTO_FREE char *made = NULL;

    for (size_t i = 0; i < manifest->count; i++) {
        const struct item *item = &manifest->items[i];
        AUTO_FREE char *path = path_join(folder, item->path);
        AUTO_FREE char *parent = path_parent(path);
        struct stat info;
        if (item->kind == ITEM_LINKED && !project)
            continue;
        /* A power cut can leave a new file empty, and an empty script would "complete". */
        if (lstat(path, &info) == 0 &&
            !(S_ISREG(info.st_mode) && info.st_size == 0 && item->size > 0))
            continue;
        if ((!text_equal(parent, made) && folder_make(parent, err) < 0) ||
            restore_item(store, item, project, path, err) < 0)
            return error_wrap(err, "cannot restore %s", item->path);
        string_replace(&made, TAKE(parent));
    }
    return 0;
}

static bool is_unchanged(const struct item *item, const char *project, const char *path)
{
    AUTO_STRBUF content = {0};
    struct stat info;

    if (!item_has_content(item)) {
        AUTO_FREE char *found = file_read_link(path);
        AUTO_FREE char *target = link_target(item, project);
        return found && text_equal(found, target);
    }
    if (lstat(path, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size != item->size ||
        file_read(path, &content, NULL) < 0)
        return false;
    struct hash hash = hash_bytes(content.data, content.length);
    return hash_equal(&hash, &item->hash);
}

/* The program may have put a link where a folder was, and what is behind it is not ours. */
static bool is_reached_directly(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return text_equal(real, path);
}

static void remove_if_empty(const char *root, const char *folder)
{
    AUTO_FREE char *current = xstrdup(folder);

    for (;;) {
        AUTO_FREE char *bytecode = path_join(current, "__pycache__");
        tree_remove(bytecode, NULL);
        if (text_equal(current, root) || rmdir(current) < 0)
            return;
        string_replace(&current, path_parent(current));
    }
}

void checkout_clear(const struct manifest *manifest, const char *project, const char *folder)
{
    AUTO_FREE char *root = realpath(folder, NULL);
    AUTO_STRVEC visited = {0};
    AUTO_FREE char *checked = NULL;
    bool is_ours = false;

    for (size_t i = 0; root && i < manifest->count; i++) {
        const struct item *item = &manifest->items[i];
        AUTO_FREE char *path = path_join(root, item->path);
        AUTO_FREE char *parent = item->kind == ITEM_FOLDER ? xstrdup(path) : path_parent(path);
        if (!text_equal(parent, checked)) {
            is_ours = is_reached_directly(parent);
            if (is_ours)
                strvec_add(&visited, parent);
            string_replace(&checked, TAKE(parent));
        }
        if (is_ours && is_unchanged(item, project, path))
            unlink(path);
    }
    for (size_t i = 0; i < visited.count; i++)
        remove_if_empty(root, visited.items[i]);
}
