/* Runs that differ only in some parameters, such as the seed, as one row with means. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Refuses a name in `over` that is no parameter of any of the described `runs`. */
int means_check(const json_t *runs, const struct strvec *over, struct error *err);
/*
 * An array of {name, params, runs, counted, metrics, spread}. A run that ended early or is under
 * way would skew a mean, so only the completed count, unless `any_state`.
 */
json_t *means_over(const json_t *runs, const struct strvec *over, bool any_state);
