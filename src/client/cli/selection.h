/* The runs of several submissions: those that ids name, or that filters find, and what differs. */
#pragma once

#include "client/cli/query.h"

struct selection {
    struct target *targets; /* One for each submission. */
    size_t count;
    struct comparison comparison;
    bool is_unrelated; /* So what differs between them is of no interest. */
};

#define AUTO_SELECTION CLEANUP(selection_free) struct selection

/*
 * Takes the command's words as ids. With none, the filters other than `--state`
 * choose, and may find nothing; without those it is the project's latest submission.
 */
int selection_open(struct selection *selection, struct invocation *call, const struct query *query,
                   struct error *err);
/* Adds the runs that the query takes, to a list that is to be sorted as it says. */
void selection_list(struct selection *selection, const struct query *query, struct row_list *rows);
void selection_free(struct selection *selection);
