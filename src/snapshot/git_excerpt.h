/*
 * For a .git on a host, which cannot borrow from the user's repository: the few objects that git
 * needs to tell the commit, its recent history, the status and the diff. Unedited files are left
 * out.
 */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

struct git_excerpt {
    const struct store *store;
    const char *work_tree;
    const char *part;      /* Its name in the cache. */
    const char *key;       /* While it stays the same, so does the answer. */
    struct manifest files; /* The answer, by paths within a .git. Their objects are in the store. */
};

/* True if the cache had the answer for this key. */
bool git_excerpt_recall(struct git_excerpt *excerpt);
int git_excerpt_remember(const struct git_excerpt *excerpt);

/* The latest commits before `commit`, its trees, and the refs that lead to those. NULL is HEAD. */
int git_excerpt_history(struct git_excerpt *excerpt, const char *commit, struct error *err);
/* The objects that the key lists, as git_status has them in `edited_objects`. */
int git_excerpt_edits(struct git_excerpt *excerpt, struct error *err);
