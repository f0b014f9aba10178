/* The runs of every known host, for `ls --watch`. A child follows each, and reconnects by itself.
 */
#pragma once

#include "client/cli/query.h"

struct host_watches {
    struct host_watch *items;
    size_t count;
};

void host_watches_start(struct host_watches *watches, const struct invocation *call,
                        const struct query *query);
void host_watches_stop(struct host_watches *watches);
/* Takes what has arrived. */
void host_watches_refresh(struct host_watches *watches);
/* A run is live, or a host has yet to answer for the first time. */
bool host_watches_go_on(const struct host_watches *watches);
void host_watches_add_rows(const struct host_watches *watches, const struct query *query,
                           json_t *rows);
/* Adds to the tally and to the number of submissions, and names the hosts that are out of reach. */
void host_watches_count(const struct host_watches *watches, struct tally *tally,
                        size_t *submissions, struct strvec *lost);
