#pragma once

#include "config/source.h"

/*
 * The `container` setting, checked. NULL on error. It is always a map, in which each of `mounts`
 * has become {source, target, read_only}; a mount with no target keeps its path.
 */
json_t *container_value_read(const struct node *node, struct error *err);
