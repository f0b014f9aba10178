/*
 * An ignored folder is the run's own: real folders, with copies of the files. It is read when a run
 * starts, on the machine that has it, and only so far that a dataset in it costs little.
 *
 * A write through a link reaches the original, and nothing that works on every cluster prevents
 * that. So what runs are likely to save is copied whatever its size, or the submission is refused.
 */
#pragma once

#include "snapshot/manifest.h"
#include "snapshot/named.h"
#include "store/store.h"

/* In or at one of the usual homes of data, which runs share. */
bool path_is_data(const char *path);
bool folder_is_environment(const char *folder);
/* A file that is named like a model, or as the command's destination, and can be written. */
bool file_may_be_saved(const char *project, const char *path, const struct named_paths *named);
long copy_limit(const json_t *settings);
/*
 * No name tells whether a run writes cache.npy. So the files from `first` on become copies, unless
 * together they are as large as a dataset. `spent` adds up what such calls have granted.
 */
void copy_whole(struct manifest *items, size_t first, const json_t *settings, long *spent);

/*
 * What stands for the SHARE_OWN items of `code`, sorted. `folder` is the run's, or NULL. What is a
 * real folder there stays one.
 */
struct manifest ignored_list(const struct store *store, const struct plan *plan,
                             const struct manifest *code, const char *folder);
/* Refuses a plan whose runs would each have to copy gigabytes of models. */
int ignored_check(const struct store *store, const struct plan *plan, const struct manifest *code,
                  struct error *err);
