/* Content stored once, under its hash: files, snapshots' manifests, and stint's own binary. */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

enum {
    OBJECT_WRITERS = 16 /* Each object is synced, and syncs that come together share their cost. */
};

char *object_path(const struct store *store, const struct hash *hash);
/* True if the object is there. Marks it as in use, so that a gc running now leaves it. */
bool object_keep(const struct store *store, const struct hash *hash);
int object_add(const struct store *store, const struct strbuf *content, struct hash *hash,
               struct error *err);
/* The same, and `manifest` gets it as the file `path`. */
int manifest_add_object(struct manifest *manifest, const struct store *store, const char *path,
                        const struct strbuf *content, struct error *err);
/* Fails if the content no longer matches its hash. */
/*
 * The same in two steps, so that thousands of objects can share one disk_sync between them.
 * `staged` gets a temporary file's path, unless the store has the object.
 */
int object_stage(const struct store *store, const struct strbuf *content, struct hash *hash,
                 char **staged, struct error *err);
int object_commit(const struct store *store, const struct hash *hash, const char *staged,
                  struct error *err);
int object_read(const struct store *store, const struct hash *hash, struct strbuf *content,
                struct error *err);

/*
 * A manifest is written after all its objects, so one that exists is complete. `manifest` need list
 * only those that no other snapshot has.
 */
bool snapshot_keep(const struct store *store, const struct hash *id);
int snapshot_add(const struct store *store, const struct manifest *manifest,
                 const struct strbuf *manifest_text, struct error *err);
int snapshot_read(const struct store *store, const char *id, struct strbuf *manifest_text,
                  struct error *err);
int snapshot_load(const struct store *store, const char *id, struct manifest *manifest,
                  struct error *err);
/* {snapshot, climb, folders} as in git_freeze.h; NULL if the plan's runs have no repository. */
const json_t *snapshot_git(const struct plan *plan);

/* A copy of this program, which queued jobs run so that an upgrade cannot break them. */
char *store_keep_program(const struct store *store, struct error *err);
