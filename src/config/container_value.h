#pragma once

#include "config/source.h"
#include "config/table.h"

/* Ends with a row that has no name. */
extern const struct setting container_keys[];
extern const char *const container_runtimes[];

/*
 * The `container` setting, checked. NULL on error. It is always a map, in which each of `mounts`
 * has become {source, target, read_only}; a mount with no target keeps its path.
 */
json_t *container_value_read(const struct node *node, struct error *err);
