#pragma once

#include "config/source.h"
#include "config/table.h"

/* Ends with a row that has no name. */
extern const struct setting dataset_keys[];

/* The `data` setting, checked. NULL on error. */
json_t *data_value_read(const struct node *node, struct error *err);
