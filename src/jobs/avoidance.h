/* Keeping a new job off the nodes that have failed runs lately. */
#pragma once

#include "jobs/dispatch.h"

enum {
    /* Where the cluster's size is not at hand. Otherwise it is a tenth of that, and at least two.
     */
    USUALLY_AVOIDED = 8
};

/*
 * A copy of `settings` with those nodes added to `exclude`, and their names in `hosts`. It leaves
 * out the oldest where the job could not start without them.
 */
json_t *avoiding_bad_nodes(const struct store *store, const struct plan *plan,
                           const json_t *settings, const char *cluster,
                           struct scheduler_cache *answers, struct strvec *hosts);
