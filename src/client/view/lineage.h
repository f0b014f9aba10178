/* Which code made which steps of a run that continues others. */
#pragma once

#include "store/submission.h"

/*
 * An array with {id, code, axis, first, last} for each run from the first to this one, or an empty
 * one if it continues none. The steps are those that the run itself has reported, or null.
 */
json_t *lineage_describe(const struct submission *sub, const struct run *run);
/* A line for each. The caller frees it. */
char *lineage_in_words(const json_t *lineage);
