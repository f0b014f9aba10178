/*
 * This user's part of a node's disk: SCRATCH/stint-UID/HOST. Every lock on it is a flock of a
 * folder, which the kernel drops when its holder dies, so none is ever stale.
 *
 *   work/TOKEN   A private folder, for as long as it is locked. Afterwards it is rubbish.
 *   data/        The cache; see cache.h.
 */
#pragma once

#include "store/assignment.h"

/* The `scratch` setting as this node reads it. NULL if it is unset, or if `err` says why not. */
char *disk_scratch_setting(const struct assignment *run, const struct strvec *env,
                           struct error *err);
/* What stands in for a scratch disk. */
const char *disk_temporary_folder(void);

/* These give the root, which the caller frees, or NULL if it is not ours alone. */
char *disk_open(const char *scratch, struct error *err);
char *disk_find(const char *scratch); /* Creates nothing. */

/* Opens and flocks a folder. -1 if `how` has LOCK_NB and it is taken, or if it is gone. */
int disk_lock(const char *folder, int how);

struct work_folder {
    char *path;
    int lock;
};

int work_folder_make(struct work_folder *work, const char *root, struct error *err);
/* It is still there, empty and private. */
bool work_folder_is_unused(const struct work_folder *work);
void work_folder_remove(struct work_folder *work);
/* Takes a folder out of sight in one step. disk_clear_rubbish then deletes it. */
int disk_discard(const char *root, const char *folder);
void disk_clear_rubbish(const char *root);

long disk_free_bytes(const char *path);
/* What the cache may still take: the free space less a reserve for everything else. */
long disk_room(const char *path);
