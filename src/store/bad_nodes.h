/*
 * The nodes that have failed a run lately, a file for each. A job puts it in the history if it may
 * write there, and else in its runs_dir, so readers look in both.
 */
#pragma once

#include "base/record.h"
#include "store/assignment.h"

struct bad_node {
    const char *host;
    const char *cluster;
    const char *cause;
    const char *run;
    const char *only_for; /* The token of a submission, while the evidence is not confirmed. */
    double time;
    double until;
    json_t *source;
};

struct bad_nodes {
    struct bad_node *items; /* The newest first. */
    size_t count;
};

#define AUTO_BAD_NODES CLEANUP(bad_nodes_free) struct bad_nodes

/* For as long as the run's `avoid_for` says. It fills in `run` and the times. */
void bad_node_remember(const struct assignment *run, struct bad_node node);
/* Those whose time is not over. Without a plan, it looks in the runs_dir of recent submissions. */
struct bad_nodes bad_nodes_read(const struct store *store, const struct plan *plan);
void bad_nodes_free(struct bad_nodes *nodes);
json_t *bad_node_describe(const struct bad_node *node);
/* Adds at most `most` of them that a job of `plan`, with these settings, is to stay off. */
void bad_nodes_to_avoid(const struct store *store, const struct plan *plan, const json_t *settings,
                        const char *cluster, size_t most, struct strvec *hosts);
/* All of them if `hosts` is empty. Adds the names of those that were still being avoided. */
int bad_nodes_forget(const struct store *store, const struct strvec *hosts,
                     struct strvec *forgotten, struct error *err);
