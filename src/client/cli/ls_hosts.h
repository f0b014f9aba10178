/* The rows of `ls` from hosts. What one that cannot be reached last said is given as stale. */
#pragma once

#include "client/cli/query.h"

/* Options that only a request has. With more rows than the first allows, a host answers {}. */
#define OPTION_MOST_ROWS "most rows"
#define OPTION_WHOLE "whole listing"

/*
 * Adds the rows of the command's id on `host`, or without an id its submissions. As a main returns.
 * With `is_printed`, a host that has very many runs prints the command's whole output instead.
 */
int ls_host(struct invocation *call, const struct query *query, const char *host, json_t *rows,
            bool *is_printed, struct error *err);

/* Are the command's ids on more than one machine? */
bool ls_spans_hosts(const struct invocation *call);
/* Adds the rows of the ids that name a host, and leaves the command only its other ids. */
int ls_each_host(struct invocation *call, const struct query *query, json_t *rows,
                 struct error *err);

/* The query's filters, for a row that a host has described. */
bool kept_row_is_taken(const struct query *query, json_t *row);

typedef void rows_visitor(json_t *rows, void *context);
/* Asks all at once, and visits the submissions of each as they come. */
void ls_hosts(struct invocation *call, const struct query *query, const struct strvec *hosts,
              rows_visitor *visit, void *context);
/* As against submissions. */
bool ls_asks_for_runs(const struct invocation *call, const struct query *query);
