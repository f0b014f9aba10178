/*
 * Finding submissions. A search of the whole history keeps the rows of those that have ended in the
 * cache, each with the time at which its folder last changed, so that the next costs a stat for
 * each.
 */
#pragma once

#include "client/cli/query.h"

/* This machine's submissions that the query takes, oldest first. On error, some may be missing. */
int catalogue_search(struct invocation *call, const struct query *query, struct digests *found,
                     struct error *err);
