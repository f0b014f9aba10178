/* Checks of the resources that core/varied.h fills in. */
#pragma once

#include "config/layer.h"
#include "core/plan.h"

/* Each different request of the stage's runs from `first` on. `places` may be NULL. */
int varied_check_stage(const struct plan *plan, const struct stage *stage, long first,
                       const json_t *places, struct error *err);
/* For a layer that is laid on runs which have their resources already. */
int varied_forbid(const struct layer *layer, struct error *err);
