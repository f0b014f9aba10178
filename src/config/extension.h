/* The values that `extend` was given, checked against the submission that they are for. */
#pragma once

#include "config/layer.h"
#include "core/plan.h"

/* What plan_extension takes. NULL on error. */
json_t *extension_read(const struct plan *plan, const struct layer *flags, struct error *err);
