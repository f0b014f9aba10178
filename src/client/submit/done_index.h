/*
 * Finding earlier runs by their identity without reading their plans. The index is a cache, which a
 * search brings up to date. It has a line for each submission: its id, its runs' identities, and
 * the folder of those runs.
 */
#pragma once

#include <stdint.h>

#include "store/store.h"

/*
 * For each identity a list of [submission, run], the best last: the runs that have it, and whose
 * submission still has its folder. Equal identities share one list.
 */
json_t *done_index_find(const struct store *store, const uint64_t *identities, long count);
/* Tells the index that a submission, which it may have read already, now has this many runs. */
void done_index_note_growth(const struct store *store, long id, long runs);
