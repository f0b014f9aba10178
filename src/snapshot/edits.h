/* For `with_edits`: the work tree's uncommitted edits, laid on an export of another commit. */
#pragma once

#include "base/error.h"
#include "snapshot/manifest.h"

struct edits_request {
    const char *project;
    const struct manifest *live; /* What a snapshot of the work tree would hold. */
    const char *ref;
    const char *export;
};

/* Merges as `git stash apply` would, and refuses a conflict. Adds the paths that it has changed. */
int edits_apply(const struct edits_request *request, struct strvec *changed, struct error *err);
