/*
 * Under `share_code`, the live runs of a submission have hard links to one read-only copy of each
 * file. Their folders stay their own, so what a program adds, replaces or deletes is seen by no
 * other.
 *
 * The first run to write a file gives it a second name in a common folder, and the last run to be
 * cleared removes that folder. A lost race costs a private copy, so nothing is locked.
 */
#pragma once

#include <sys/stat.h>

#include "snapshot/manifest.h"
#include "snapshot/patterns.h"
#include "store/assignment.h"

struct shared_code {
    char *folder;         /* NULL while this run shares nothing. */
    const char *obstacle; /* Why not, in words for the user. */
    struct patterns writable;
};

bool shared_code_is_wanted(const struct plan *plan, long index);
/* For a run whose folder exists. */
void shared_code_join(struct shared_code *shared, const struct assignment *run);
void shared_code_free(struct shared_code *shared);
/* For a run that has no more links. Index 0 only looks whether any run still has. */
void shared_code_leave(const struct plan *plan, long index);

bool shared_code_covers(const struct shared_code *shared, const struct item *item);
/* Makes `path` a link to the common file, if there is one and it is still as it was written. */
bool shared_code_take(const struct shared_code *shared, const struct item *item, time_t stamp,
                      const char *path);
/* Makes `path` the common file. False if another run was first. */
bool shared_code_give(const struct shared_code *shared, const struct item *item, const char *path);
bool is_read_only_file(const struct stat *info);
