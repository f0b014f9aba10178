/* Freezing a project: its working files, or a commit. */
#pragma once

#include "snapshot/scan.h"
#include "store/store.h"

/*
 * Fills `scan` with the hashes of the files' contents, and gives the plan's "code" object. Unless
 * `keep` is false, as for a dry run or a diff, the snapshot is then whole in the store.
 */
json_t *snapshot_take(const struct store *store, const struct plan *plan, const json_t *settings,
                      bool keep, struct scan *scan, struct error *err);
