/* --skip-done: completed runs of earlier submissions stand in for the same work in a new one. */
#pragma once

#include "snapshot/manifest.h"
#include "store/store.h"

/*
 * Adds them to the plan's "reused", and says so. `code` and `inputs` are the plan's own. A dry run
 * also says why each of the other runs has no match; "not_done" then has that by run.
 */
void plan_skip_done(const struct store *store, struct plan *plan, const struct manifest *code,
                    const json_t *inputs, bool dry_run);
