/* For each thing in a project: does a run get a copy of it, a link to it, or nothing? */
#pragma once

#include "base/error.h"
#include "snapshot/manifest.h"
#include "snapshot/named.h"

struct scan {
    struct manifest
        manifest; /* Sorted. A file's hash stands for its size and times, not its content. */
    struct strvec
        recent; /* Sorted. Files so new that a further change might not show in their times. */
    struct named_paths named;
    struct strvec large;        /* Not frozen, only because of their size. */
    struct strvec left_out;     /* Taken for outputs, though they might be inputs. */
    struct strvec taken;        /* Outputs that runs do start with, since a command names them. */
    struct strvec repositories; /* Submodules, and other repositories inside the project. */
    size_t climb;               /* How many folders above the project its paths lead. */
    struct hash status;         /* Of all that git said about the project. */
    bool is_for_a_host;         /* Set beforehand. The frozen git can then borrow nothing. */
    const char *earlier;  /* Set beforehand, or NULL: a snapshot that has most of these files. */
    char *edited_objects; /* As in git_status. */
    bool in_git;
    struct strvec laid; /* The edits that `with_edits` has laid on a commit. */
    char *commit;
    char *branch;
    bool edited;
};

#define AUTO_SCAN CLEANUP(scan_free) struct scan

struct scan_request {
    const char *root;
    const char *project; /* The live one, which says who may read what. */
    const char *subfolder;
    const json_t *settings;
    const struct named_paths *named;
    const char *const *written; /* Each stage's checkpoint and continue file. */
    const char *const *skipped; /* Absolute paths: stint's own folders. */
    bool take_all;   /* The root holds a commit's files, so nothing is ignored or linked. */
    bool links_only; /* The files will come from a commit, so only ignored paths matter. */
};

int scan_project(struct scan *scan, const struct scan_request *request, struct error *err);
void scan_free(struct scan *scan);
