/* Path names. Every result that is not const is the caller's to free. */
#pragma once

#include <stdbool.h>

/* An absolute `name` stands alone; an empty one gives `folder`. */
char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Removes ".", ".." and doubled slashes from an absolute path, without looking at the disk. */
char *path_normalize(const char *path);
/* Absolute against `base`, normalized, with a leading "~" as the home folder. */
char *path_absolute(const char *base, const char *path);
/* The part of `path` below `folder`: "" for the folder itself, NULL for a path outside it. */
const char *path_below(const char *folder, const char *path);
/* Relative, and with no ".." in it. */
bool path_stays_inside(const char *path);
/* The nearest folder, from `start` upwards, that holds `name`; or NULL. */
char *path_find_upwards(const char *start, const char *name);
/* Where PATH finds `program`, or NULL. */
char *path_find_program(const char *program);
/* The same for another PATH, which may be NULL. */
char *path_search(const char *program, const char *search);
