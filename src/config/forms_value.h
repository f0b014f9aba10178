#pragma once

#include "config/source.h"

/* The `pass_as` setting, checked: FORM, NAME=FORM or a map of names. NULL on error. */
json_t *forms_value_read(const struct node *node, struct error *err);
