/* Questions to git. None of them changes the user's repository, not even its index. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct git_status {
    char *commit; /* NULL before the first. */
    char *branch; /* NULL when detached. */
    bool edited;
    struct strvec ignored; /* Sorted, and relative to the folder that was asked about. */
};

void git_status_free(struct git_status *status);
/* 1 with an answer; 0 where git has no say over `folder`; -1 if git failed. */
int git_read_status(const char *folder, struct git_status *status, struct error *err);
/* The commit that `ref` names, or NULL. */
char *git_resolve(const char *folder, const char *ref, struct error *err);
/* Writes the part of `commit` that is below `folder`, with its submodules, into `destination`. */
int git_export(const char *folder, const char *commit, const char *destination, struct error *err);
