/* Parameters as the user writes them, to the item lists of core/sweep.h. */
#pragma once

#include "config/source.h"

/* A map of names. A list sweeps; so does unquoted text with commas or a range. NULL on error. */
json_t *params_read(const struct node *map, struct error *err);
/* One value, or a range such as 0..4. */
void params_add_item(json_t *items, const char *text);
