/*
 * YAML to a source tree. Scalars stay text. Beyond libyaml: merge keys, and the refusal of
 * duplicate keys, alias cycles and input past the limits in source.h.
 */
#pragma once

#include "config/source.h"

/* `first_line` numbers the text's first line in messages. NULL on error. */
struct node *yaml_read(const char *name, size_t first_line, const char *text, size_t length,
                       struct error *err);
