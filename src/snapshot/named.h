/*
 * The paths that a plan's commands and parameters name. Any word may be one, so this is a guess
 * that only ever decides about things that exist.
 */
#pragma once

#include "core/plan.h"

struct named_paths {
    /* Sorted, and from the project's folder. Those beside the project start with "../". */
    struct strvec read;
    struct strvec written;  /* After ">", or after a flag such as --output. Not in `read`. */
    struct strvec globs;    /* Those of `read` that have a wildcard. */
    struct strvec absolute; /* Into the project, as they were typed. */
};

void named_paths_find(struct named_paths *named, const struct plan *plan);
void named_paths_free(struct named_paths *named);

/*
 * The words that one run, or for 0 any, may read as paths, wherever they lead. Variables are filled
 * in from our own.
 */
void named_inputs_find(struct strvec *words, const struct plan *plan, long index);

bool named_is_read(const struct named_paths *named, const char *path);
/* Is something inside `folder` named, to be read or written? */
bool named_leads_into(const struct named_paths *named, const char *folder);

/* `path` as seen from `folder`, both relative, with ".." only at its start. The caller frees it. */
char *path_from(const char *folder, const char *path);
/* How many ".." such a path starts with. */
size_t path_climb(const char *path);
/* Adds the words of a text that could be paths: of a log, for example. */
void text_add_path_words(const char *text, struct strvec *words);
