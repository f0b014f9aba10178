#pragma once

#include "spec/source.h"

/* The `container` setting, checked. NULL on error. */
json_t *container_value_read(const struct node *node, struct error *err);
