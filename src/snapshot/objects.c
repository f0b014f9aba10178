#include "snapshot/objects.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

static bool touch(const char *path)
{
    return utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

static int add_file(const char *path, const struct strbuf *content, mode_t mode,
                    enum durability durability, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);

    if (touch(path))
        return 0;
    return folder_make_durable(folder, err) < 0
               ? -1
               : file_publish(path, content, mode, durability, err);
}

static int read_checked(const char *path, const struct hash *hash, struct strbuf *content,
                        struct error *err)
{
    if (file_read(path, content, err) < 0)
        return -1;
    struct hash found = hash_bytes(strbuf_text(content), content->length);
    return hash_equal(&found, hash) ? 0 : error_set(err, "%s is damaged", path);
}

char *object_path(const struct store *store, const struct hash *hash)
{
    return store_path(store, STORE_OBJECT, *hash->hex, hash->hex);
}

bool object_keep(const struct store *store, const struct hash *hash)
{
    AUTO_FREE char *path = object_path(store, hash);

    return touch(path);
}

int object_add(const struct store *store, const struct strbuf *content, struct hash *hash,
               struct error *err)
{
    *hash = hash_bytes(strbuf_text(content), content->length);
    AUTO_FREE char *path = object_path(store, hash);
    return add_file(path, content, 0400, DURABLE_BYTES, err);
}

int object_stage(const struct store *store, const struct strbuf *content, struct hash *hash,
                 char **staged, struct error *err)
{
    *hash = hash_bytes(strbuf_text(content), content->length);
    AUTO_FREE char *path = object_path(store, hash);
    AUTO_FREE char *folder = path_parent(path);

    if (touch(path))
        return 0;
    *staged = temporary_name(path);
    if (file_write(*staged, content->data, content->length, 0400, NULL) == 0)
        return 0;
    unlink(*staged);
    return folder_make_durable(folder, err) < 0
               ? -1
               : file_write(*staged, content->data, content->length, 0400, err);
}

int object_commit(const struct store *store, const struct hash *hash, const char *staged,
                  struct error *err)
{
    AUTO_FREE char *path = object_path(store, hash);

    return staged ? file_move(staged, path, err) : 0;
}

int object_read(const struct store *store, const struct hash *hash, struct strbuf *content,
                struct error *err)
{
    AUTO_FREE char *path = object_path(store, hash);

    return read_checked(path, hash, content, err);
}

int manifest_add_object(struct manifest *manifest, const struct store *store, const char *path,
                        const struct strbuf *content, struct error *err)
{
    struct item *item = manifest_add(manifest, ITEM_FILE, path);

    item->size = (long)content->length;
    return object_add(store, content, &item->hash, err);
}

static char *snapshot_path(const struct store *store, const struct hash *id)
{
    return store_path(store, STORE_SNAPSHOT, id->hex);
}

bool snapshot_keep(const struct store *store, const struct hash *id)
{
    AUTO_FREE char *path = snapshot_path(store, id);

    return touch(path);
}

int snapshot_add(const struct store *store, const struct manifest *manifest,
                 const struct strbuf *manifest_text, struct error *err)
{
    struct hash id = hash_bytes(strbuf_text(manifest_text), manifest_text->length);
    AUTO_FREE char *path = snapshot_path(store, &id);
    AUTO_STRBUF synced = {0};

    for (size_t i = 0; i < manifest->count; i++) {
        char digit = *manifest->items[i].hash.hex;
        if (!digit || strchr(strbuf_text(&synced), digit))
            continue;
        AUTO_FREE char *folder = store_path(store, STORE_OBJECT_GROUP, digit);
        if (folder_sync(folder, err) < 0)
            return -1;
        strbuf_add_char(&synced, digit);
    }
    return add_file(path, manifest_text, 0444, DURABLE, err);
}

int snapshot_read(const struct store *store, const char *id, struct strbuf *manifest_text,
                  struct error *err)
{
    struct hash hash;

    if (!hash_parse(&hash, id))
        return error_set(err, "the plan names no valid snapshot");
    AUTO_FREE char *path = snapshot_path(store, &hash);
    return read_checked(path, &hash, manifest_text, err);
}

int snapshot_load(const struct store *store, const char *id, struct manifest *manifest,
                  struct error *err)
{
    AUTO_STRBUF text = {0};

    if (snapshot_read(store, id, &text, err) < 0)
        return -1;
    return manifest_parse(manifest, strbuf_text(&text), text.length)
               ? 0
               : error_set(err, "%s/" STORE_SNAPSHOT " is damaged", store->home, id);
}

const json_t *snapshot_git(const struct plan *plan)
{
    return json_object_get(json_object_get(plan->head, "code"), "git");
}

char *store_keep_program(const struct store *store, struct error *err)
{
    if (!own_program_hash())
        return error_errno(err, "cannot read %s", own_program_file()), NULL;
    AUTO_FREE char *path = store_path(store, STORE_PROGRAM, own_program_hash());
    AUTO_STRBUF program = {0};
    return touch(path) || (file_read(own_program_file(), &program, err) == 0 &&
                           add_file(path, &program, 0555, DURABLE, err) == 0)
               ? TAKE(path)
               : NULL;
}
