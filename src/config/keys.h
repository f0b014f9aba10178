/* The keys of a setting that is a map, such as `container`. */
#pragma once

#include "config/source.h"
#include "config/table.h"

/* `keys` end with a row that has no name. NULL, with the nearest name, if `key` is none of them. */
const struct setting *key_find(const struct setting *keys, const char *owner,
                               const struct node *key, struct error *err);
