/* One setting's value, read by its type. The schema decides, so "no" and "1e-3" stay as typed. */
#pragma once

#include "config/source.h"
#include "config/table.h"

/* NULL on error. Not for data and per_host, which hold settings of their own. */
json_t *value_read(const struct setting *setting, const struct node *node, struct error *err);
/* The value as it might be typed. The caller frees it. */
char *value_format(const json_t *value);
/* Whether it is a scheduler's comma-separated value, which may be written as a list. */
bool value_joins_lists(const struct setting *setting);
