#pragma once

#include "config/source.h"

/* The `data` setting, checked. NULL on error. */
json_t *data_value_read(const struct node *node, struct error *err);
