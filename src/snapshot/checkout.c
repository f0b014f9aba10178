#include "snapshot/checkout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pool.h"
#include "os/progress.h"
#include "os/publish.h"
#include "snapshot/objects.h"
#include "store/records.h"

enum {
    STRETCH = 256,
    MOST_WORKERS = 8
};

static char *item_path(const char *folder, const struct item *item)
{
    AUTO_FREE char *joined = path_join(folder, item->path);

    return *item->path == '.' ? path_normalize(joined) : TAKE(joined);
}

static bool is_copied(const struct item *item)
{
    return item->sharing == SHARE_COPY || item->sharing == SHARE_CLONE;
}

static char *link_target(const struct checkout *checkout, const struct item *item)
{
    return item->kind == ITEM_LINKED ? item_path(checkout->project, item) : xstrdup(item->target);
}

/* 0 if it must be a link after all. */
static int copy_original(const struct item *item, const char *original, const char *path,
                         struct error *err)
{
    AUTO_CLOSE from = file_open(original, O_RDONLY | O_NONBLOCK, 0);
    AUTO_FREE char *temporary = temporary_name(path);
    struct stat info;

    if (from < 0 || fstat(from, &info) < 0 || !S_ISREG(info.st_mode))
        return 0;
    int to = file_open(temporary, O_WRONLY | O_CREAT, info.st_mode & 0755);
    bool whole =
        to >= 0 && (item->sharing == SHARE_COPY ? fd_copy(from, to) : fd_clone(from, to)) == 0;
    if (!whole)
        fd_close(&to);
    if (whole && close(to) == 0 && file_move(temporary, path, NULL) == 0)
        return 1;
    int result = item->sharing == SHARE_COPY ? error_errno(err, "cannot copy %s", original) : 0;
    unlink(temporary);
    return result;
}

int checkout_make_folder(const char *path, mode_t withheld, struct error *err)
{
    struct stat info;

    if (folder_make(path, err) < 0)
        return -1;
    /* Some file systems have no modes to set. */
    if (withheld && lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
        chmod(path, info.st_mode & 07777 & ~withheld);
    return 0;
}

static int write_item(const struct checkout *checkout, const struct item *item, const char *path,
                      struct error *err)
{
    AUTO_STRBUF content = {0};

    if (item->kind == ITEM_FOLDER)
        return checkout_make_folder(path, item->withheld, err);
    if (!item_has_content(item)) {
        AUTO_FREE char *target = link_target(checkout, item);
        int copied = is_copied(item) ? copy_original(item, target, path, err) : 0;
        if (copied)
            return MIN(copied, 0);
        return symlink(target, path) < 0 ? error_errno(err, "cannot link %s", path) : 0;
    }
    mode_t mode = (item->kind == ITEM_PROGRAM ? 0755 : 0644) & ~item->withheld;
    if (object_read(checkout->store, &item->hash, &content, err) < 0)
        return -1;
    if (shared_code_covers(checkout->shared, item))
        mode &= 0555;
    if (checkout->shared && checkout->is_unused)
        unlink(path);
    return checkout->is_unused ? file_write(path, content.data, content.length, mode, err)
                               : file_publish(path, &content, mode, DISPOSABLE, err);
}

static int write_stamped(const struct checkout *checkout, const struct item *item, const char *path,
                         struct error *err)
{
    struct timespec stamp = {checkout->stamp - (is_copied(item) ? COPIES_OLDER_BY : 0), 0};

    if (write_item(checkout, item, path, err) < 0)
        return error_wrap(err, "cannot restore %s", item->path);
    if (checkout->stamp && item->kind != ITEM_FOLDER)
        utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_OMIT}, stamp}, AT_SYMLINK_NOFOLLOW);
    return 0;
}

static int restore_item(const struct checkout *checkout, const struct item *item, const char *path,
                        struct error *err)
{
    if (!shared_code_covers(checkout->shared, item))
        return write_stamped(checkout, item, path, err);
    for (int tries = 0; tries < 2; tries++) {
        if (shared_code_take(checkout->shared, item, checkout->stamp, path))
            break;
        if (write_stamped(checkout, item, path, err) < 0)
            return -1;
        if (shared_code_give(checkout->shared, item, path))
            break;
    }
    return 0;
}

void checkout_hand_over(time_t stamp, const char *path, const struct stat *info)
{
    AUTO_STRBUF content = {0};

    /* A new time would show in every run that shares the file. */
    if (!is_read_only_file(info) || info->st_mtime != stamp)
        utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    else if (file_read(path, &content, NULL) == 0)
        file_publish(path, &content, (info->st_mode & 0777) | S_IWUSR, DURABLE, NULL);
}

bool checkout_made(time_t stamp, const struct stat *info)
{
    return !S_ISDIR(info->st_mode) && !info->st_mtim.tv_nsec &&
           (info->st_mtime == stamp || info->st_mtime == stamp - COPIES_OLDER_BY);
}

/* A power cut can leave a new file empty, and an empty script would "complete". */
static bool is_emptied(const struct item *item, const struct stat *info)
{
    return S_ISREG(info->st_mode) && !info->st_size && (item->size > 0 || is_copied(item));
}

/* Stretches of a manifest are worked on side by side. */
static size_t count_stretches(const struct checkout *checkout)
{
    return (checkout->manifest->count + STRETCH - 1) / STRETCH;
}

static size_t stretch_end(const struct checkout *checkout, size_t stretch)
{
    return MIN((stretch + 1) * STRETCH, checkout->manifest->count);
}

struct filling {
    const struct checkout *checkout;
    const struct strvec *dropped;
    struct progress *progress;
};

static int fill_stretch(size_t stretch, void *context, struct error *err)
{
    const struct filling *filling = context;
    const struct checkout *checkout = filling->checkout;
    AUTO_FREE char *made = NULL;

    for (size_t i = stretch * STRETCH; i < stretch_end(checkout, stretch); i++) {
        progress_step(filling->progress);
        const struct item *item = &checkout->manifest->items[i];
        AUTO_FREE char *path = item_path(checkout->folder, item);
        AUTO_FREE char *parent = path_parent(path);
        struct stat info;
        if ((item->kind == ITEM_LINKED && !checkout->project) || item->sharing == SHARE_OWN ||
            strvec_sorted_has(filling->dropped, item->path))
            continue;
        if (!(checkout->is_unused && item_has_content(item)) && lstat(path, &info) == 0 &&
            !(item->kind == ITEM_FOLDER && S_ISDIR(info.st_mode)) &&
            !(is_emptied(item, &info) &&
              (item_has_content(item) || checkout_made(checkout->stamp, &info))))
            continue;
        if (!text_equal(parent, made) && folder_make(parent, err) < 0)
            return error_wrap(err, "cannot restore %s", item->path);
        if (restore_item(checkout, item, path, err) < 0)
            return -1;
        string_replace(&made, TAKE(parent));
    }
    return 0;
}

int checkout_fill(const struct checkout *checkout, const struct strvec *dropped, struct error *err)
{
    AUTO_PROGRESS progress = {"copying the code", .total = checkout->manifest->count};

    return pool_try(count_stretches(checkout), checkout->shared ? 1 : MOST_WORKERS, fill_stretch,
                    &(struct filling){checkout, dropped, &progress}, err);
}

int checkout_restore(const struct store *store, const struct manifest *manifest,
                     const char *project, const char *folder, struct error *err)
{
    return checkout_fill(&(struct checkout){store, manifest, project, folder, .stamp = 0},
                         &(struct strvec){0}, err);
}

int checkout_mend(const struct checkout *checkout, struct error *err)
{
    for (size_t i = 0; i < checkout->manifest->count; i++) {
        const struct item *item = &checkout->manifest->items[i];
        AUTO_FREE char *path = item_path(checkout->folder, item);
        struct stat info;
        if (lstat(path, &info) < 0 || !checkout_made(checkout->stamp, &info))
            continue;
        bool is_now_writable = checkout->shared && item_has_content(item) &&
                               is_read_only_file(&info) &&
                               !shared_code_covers(checkout->shared, item);
        if ((is_emptied(item, &info) || is_now_writable) &&
            restore_item(checkout, item, path, err) < 0)
            return -1;
    }
    return 0;
}

bool checkout_has_content(const struct item *item, const char *path, const struct stat *info)
{
    AUTO_STRBUF content = {0};

    if (!S_ISREG(info->st_mode) || info->st_size != item->size ||
        file_read(path, &content, NULL) < 0)
        return false;
    struct hash hash = hash_bytes(content.data, content.length);
    return hash_equal(&hash, &item->hash);
}

void checkout_find_forced(const struct checkout *checkout, struct strvec *changed)
{
    for (size_t i = 0; i < checkout->manifest->count; i++) {
        const struct item *item = &checkout->manifest->items[i];
        AUTO_FREE char *path = item_path(checkout->folder, item);
        struct stat info;
        if (shared_code_covers(checkout->shared, item) && lstat(path, &info) == 0 &&
            S_ISREG(info.st_mode) && info.st_nlink > 1 && !checkout_made(checkout->stamp, &info) &&
            !checkout_has_content(item, path, &info))
            strvec_add(changed, item->path);
    }
}

static bool is_unchanged(const struct checkout *checkout, const struct item *item, const char *path,
                         const struct stat *info)
{
    bool is_ours = checkout_made(checkout->stamp, info);

    if (!item_has_content(item))
        return is_ours && item->kind != ITEM_FOLDER;
    /* Another run's `touch` shows in a shared file, so there a new time proves nothing. */
    if (checkout->shared && is_read_only_file(info))
        return (is_ours && info->st_size == item->size) || checkout_has_content(item, path, info);
    return is_ours && checkout_has_content(item, path, info);
}

/* The program may have put a link where a folder was, and what is behind it is not ours. */
static bool is_reached_directly(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return text_equal(real, path);
}

/* `path` and the folders above it, as far as they exist. `seen` spares looking twice. */
static void add_found(const char *root, const char *path, json_t *seen, struct strvec *found)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *full = path_join(root, part);
        struct stat info;
        if (!json_object_get(seen, part) && lstat(full, &info) == 0)
            strvec_add(found, part);
        json_object_set_nocheck(seen, part, json_true());
    }
}

int checkout_make_room(const struct checkout *checkout, time_t earlier, const char *suffix,
                       struct strvec *found, struct error *err)
{
    AUTO_FREE char *root = realpath(checkout->folder, NULL);
    AUTO_JSON *seen = json_object();

    for (size_t i = 0; root && i < checkout->manifest->count; i++) {
        const struct item *item = &checkout->manifest->items[i];
        AUTO_FREE char *path = item_path(root, item);
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FREE char *aside = xformat("%s%s", path, suffix);
        struct stat info;
        bool is_there = lstat(path, &info) == 0 && is_reached_directly(parent);
        if (is_there && earlier && checkout_made(earlier, &info))
            unlink(path);
        else if (is_there && item_has_content(item) &&
                 !(checkout_has_content(item, path, &info) &&
                   (item->kind == ITEM_FILE || info.st_mode & S_IXUSR)) &&
                 file_move(path, aside, err) < 0)
            return -1;
        AUTO_FREE char *bytecode =
            xformat("%.*s__pycache__", (int)(path_name(item->path) - item->path), item->path);
        add_found(root, item->path, seen, found);
        add_found(root, bytecode, seen, found);
    }
    return 0;
}

static bool was_found(const struct checkout *checkout, const char *root, const char *path)
{
    return strvec_sorted_has(&checkout->found, path_below(root, path) ?: "");
}

static void remove_if_empty(const struct checkout *checkout, const char *root, const char *folder)
{
    for (AUTO_FREE char *current = xstrdup(folder);;
         string_replace(&current, path_parent(current))) {
        AUTO_FREE char *bytecode = path_join(current, "__pycache__");
        if (!was_found(checkout, root, bytecode))
            tree_remove(bytecode, NULL);
        if (path_below(current, root) || was_found(checkout, root, current) || rmdir(current) < 0)
            return;
    }
}

struct clearing {
    const struct checkout *checkout;
    const char *root;
    struct strvec visited;
    struct strvec dropped;
};

static void clear_stretch(size_t stretch, size_t worker, void *context)
{
    struct clearing *own = (struct clearing *)context + stretch;
    const struct checkout *checkout = own->checkout;
    const char *root = own->root;
    AUTO_FREE char *checked = NULL;
    bool is_ours = false;

    (void)worker;
    for (size_t i = stretch * STRETCH; i < stretch_end(checkout, stretch); i++) {
        const struct item *item = &checkout->manifest->items[i];
        AUTO_FREE char *path = item_path(root, item);
        AUTO_FREE char *parent = item->kind == ITEM_FOLDER ? xstrdup(path) : path_parent(path);
        struct stat info;
        if (item->sharing == SHARE_OWN)
            continue;
        if (!text_equal(parent, checked)) {
            is_ours = is_reached_directly(parent);
            if (is_ours)
                strvec_add(&own->visited, parent);
            string_replace(&checked, TAKE(parent));
        }
        bool exists = is_ours && lstat(path, &info) == 0;
        if (exists && was_found(checkout, root, path))
            continue;
        if (exists && is_unchanged(checkout, item, path, &info))
            unlink(path);
        else if (!exists || (is_emptied(item, &info) && !checkout_made(checkout->stamp, &info)))
            strvec_add(&own->dropped, item->path);
    }
}

void checkout_clear(const struct checkout *checkout, struct strvec *dropped)
{
    AUTO_FREE char *root = checkout->manifest->count ? realpath(checkout->folder, NULL) : NULL;
    size_t count = root ? count_stretches(checkout) : 0;
    AUTO_FREE struct clearing *stretches = xcalloc(count, sizeof *stretches);

    for (size_t i = 0; i < count; i++)
        stretches[i] = (struct clearing){checkout, .root = root};
    pool_run(count, MOST_WORKERS, clear_stretch, stretches);
    for (struct clearing *own = stretches; own < stretches + count; own++) {
        for (size_t i = 0; i < own->visited.count; i++)
            remove_if_empty(checkout, root, own->visited.items[i]);
        strvec_add_all(dropped, strvec_words(&own->dropped));
        strvec_free(&own->visited);
        strvec_free(&own->dropped);
    }
}
