/* Runs that differ only in some parameters, such as the seed, as one row with means. */
#pragma once

#include "client/view/row_list.h"

/* Set the first two. */
struct means {
    const struct strvec *over;
    bool any_state;   /* A run that ended early or is under way would skew a mean. */
    bool with_config; /* A group has that of its runs, with all the values where they differ. */
    json_t *groups;
    json_t *counted; /* So that a run and the one that took it over are one. */
};

/* Refuses a name in `over` that is neither a parameter of these runs nor differs between them. */
int means_check(const struct row_list *runs, const struct strvec *over, struct error *err);
/* Takes a described or sketched run. Other code, or a setting that matters, makes another group. */
void means_add(struct means *means, const json_t *run);
/* Replaces the runs by their groups, which have means of the names that the list was asked for. */
void means_replace_runs(struct row_list *rows, const struct strvec *over, bool any_state);
/* An array of {name, params, runs, counted, metrics, spread}, with `differs` if the runs have it.
 */
json_t *means_finish(struct means *means);
