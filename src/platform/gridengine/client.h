/* Calling Grid Engine's commands, and reading what they print. */
#pragma once

#include "os/spawn.h"

enum {
    GRID_TIMEOUT = 60
};

/* Its standard output, or NULL if it failed. The caller frees it. */
char *grid_output(const char *const *argv, double timeout, struct error *err);
/* The name of the cluster that the commands reach. */
const char *grid_cluster(void);

/* What follows `key` on the last line that starts with it, or NULL. The caller frees it. */
char *grid_field(const char *text, const char *key);

/*
 * The next `tag` element from `*cursor` on, whole; NULL if there is none. `tag` may go on with
 * attributes. The caller frees what these return.
 */
char *xml_next(const char **cursor, const char *tag);
/* The text in the first such element, or "". */
char *xml_text(const char *xml, const char *tag);
