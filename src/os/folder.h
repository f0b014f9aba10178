/* Folders and the trees below them. Nothing here follows a link inside a tree. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/strvec.h"

/* Makes the folder and its missing parents. Only their owner may write to them. */
int folder_make(const char *path, struct error *err);
/* The same, and the new folders survive a power cut. */
int folder_make_durable(const char *path, struct error *err);
int folder_sync(const char *path, struct error *err);
/* Makes or accepts a folder on a disk that other users share. Refuses one that is not ours. */
int folder_make_private(const char *path, struct error *err);
/* NFS calls a name absent for a minute after it last looked, unless its folder is opened anew. */
void folder_look_afresh(const char *path);
bool folder_has(const char *folder, const char *name);
/* Adds the names, unsorted. A folder that does not exist is empty. */
int folder_list(const char *path, struct strvec *names, struct error *err);

/* Calls `visit` for `path` and everything below it, parents first. Errors are passed over. */
typedef void tree_visitor(const char *path, const struct stat *info, void *context);
void tree_walk(const char *path, tree_visitor *visit, void *context);
/* The same in any order, from several threads. */
void tree_survey(const char *path, tree_visitor *visit, void *context);
long tree_size(const char *path);
/* A path that does not exist is already removed. */
int tree_remove(const char *path, struct error *err);

/* Closes every descriptor above standard error. */
void close_other_descriptors(void);
