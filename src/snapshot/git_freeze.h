/*
 * What git needs to answer in a run as it did at submission: for each repository a small .git with
 * the refs and the index of that moment. It borrows the objects of the user's own, and never
 * writes there; for a host it has an excerpt of them instead. These files are a snapshot of their
 * own, so they are no part of the code's name.
 */
#pragma once

#include "snapshot/scan.h"
#include "store/store.h"

struct git_freeze_request {
    const struct store *store;
    const char *project;
    const struct scan *scan;
    const char *ref;                 /* NULL for the working files. */
    const struct strvec *submodules; /* With a ref: as git_export gives them. */
};

struct frozen_git {
    struct hash snapshot;  /* Empty if there is no repository. */
    size_t climb;          /* Its paths start this many folders above the project. */
    struct strvec folders; /* The user's git folders, which runs read. */
};

int git_freeze(const struct git_freeze_request *request, struct frozen_git *frozen,
               struct error *err);
