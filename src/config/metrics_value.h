#pragma once

#include "config/source.h"

/* The `metrics` setting, checked. NULL on error. */
json_t *metrics_value_read(const struct node *node, struct error *err);
