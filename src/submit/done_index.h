/*
 * Finding earlier runs by their identity without reading their plans. The index is a cache, which a
 * search brings up to date. It has a line for each submission: its id, its runs' identities, and
 * the folder of those runs.
 */
#pragma once

#include <stdint.h>

#include "store/store.h"

struct namesake {
    uint64_t identity;
    long submission;
    long index;
};

struct namesakes {
    struct namesake *items; /* By identity, and then the latest submission first. */
    size_t count;
};

/* The runs that have one of these identities and whose submission still has its folder. */
struct namesakes done_index_find(const struct store *store, const uint64_t *identities,
                                 size_t count);
/* The position of the first with this identity, if there is one. */
size_t namesakes_first(const struct namesakes *found, uint64_t identity);
/* Tells the index that a submission, which it may have read already, now has this many runs. */
void done_index_note_growth(const struct store *store, long id, long runs);
