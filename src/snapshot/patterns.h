/* Patterns as in .gitignore. They also serve `outputs` and `links`. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct pattern;

struct patterns {
    struct pattern *items;
    size_t count;
};

void patterns_free(struct patterns *patterns);
/* One line, as it would stand in a .gitignore in the folder `base`. */
void patterns_add(struct patterns *patterns, const char *base, const char *line);
/* Those of a setting, from the project's folder. */
void patterns_add_list(struct patterns *patterns, const json_t *list);
/*
 * A file that cannot be read has no patterns. A pipe or a device, which may never end, is refused.
 */
int patterns_add_file(struct patterns *patterns, const char *base, const char *path,
                      struct error *err);
/* The last pattern that fits decides. The path's parents are not looked at. */
bool patterns_match(const struct patterns *patterns, const char *path, bool is_folder);
/* Does a pattern with a slash in it lead to something inside `folder`? */
bool patterns_reach_into(const struct patterns *patterns, const char *folder);
