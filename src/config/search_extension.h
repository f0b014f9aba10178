/* What `extend` adds to a search: more draws, from the same ranges or others, or given points. */
#pragma once

#include "core/plan.h"

/* The last one that has `samples`, or NULL. */
const struct stage *searched_stage(const struct plan *plan);
/*
 * The growth, as plan_grow takes it. With `samples`, the `given` parameters replace the search's,
 * for later extensions too. Without, each combination of them is a point, and the rest is drawn.
 * The stages that take from the search are made anew.
 */
json_t *search_extension(const struct plan *plan, long samples, const json_t *given,
                         struct error *err);
