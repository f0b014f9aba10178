/* `ls --watch`: a table of runs that is kept up to date until they have ended. */
#pragma once

#include "client/cli/query.h"

/* Without `of_one`, it takes every submission that is live or becomes so. */
int watch_runs(struct invocation *call, const struct query *query, bool of_one, struct error *err);
