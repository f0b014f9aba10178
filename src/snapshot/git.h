/* Questions to git. None of them changes the user's repository, not even its index. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "os/spawn.h"

struct git_status {
    char *commit; /* NULL before the first. */
    char *branch; /* NULL when detached. */
    bool edited;
    struct hash hash;             /* Of the edits, as git lists them. */
    struct strbuf edited_objects; /* A line for what each edited file held in HEAD and the index. */
    struct strvec ignored;        /* Sorted, and relative to the folder that was asked about. */
};

/* Any command that only reads. `input` may be NULL. */
int git_ask(const char *folder, const char *input, const char *const *words,
            struct command_result *result, struct error *err);
void git_status_free(struct git_status *status);
/* 1 with an answer; 0 where git has no say over `folder`; -1 if git failed. */
int git_read_status(const char *folder, struct git_status *status, struct error *err);
/* Adds a line with the object of each path, from `folder`, that is a file in `commit`. */
int git_find_objects(const char *folder, const char *commit, const struct strvec *paths,
                     struct strbuf *objects, struct error *err);
/* The commit that `ref` names, or NULL. */
char *git_resolve(const char *folder, const char *ref, struct error *err);
/*
 * Writes the part of `commit` that is below `folder` into `destination`, with its submodules. For
 * each of those, `submodules` gets its folder and then its commit.
 */
int git_export(const char *folder, const char *commit, const char *destination,
               struct strvec *submodules, struct error *err);

/*
 * Two ways to get an index, in the file `index`, by which git takes the unedited files on trust
 * and so does not miss those that a run lacks or has as links. The first changes a copy of the
 * work tree's own, and adds the other files to `edited`.
 */
int git_trust_unedited(const char *top, const char *index, bool with_submodules,
                       struct strvec *edited, struct error *err);
int git_trust_commit(const char *top, const char *index, const char *commit,
                     const struct strvec *edited, struct error *err);
