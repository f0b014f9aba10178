/* The runs of a search, in the order of its objective. Rows that have none keep their places. */
#pragma once

#include "client/view/row_list.h"

/*
 * Finds the best run that has completed, or with several objectives those that no other beats.
 * Unless the list has an order, it ranks the runs.
 */
void ranking_apply(struct row_list *list);
/* The metric by which the first run that has one is judged; -1 if there is none, or no value. */
long ranking_column(const struct row_list *list);
/* Is the column an objective of that run, or the mean of one? */
bool ranking_goes_by(const struct row_list *list, size_t column);
/* How a stage with these settings searches; NULL if it does not. The caller frees it. */
char *search_in_words(const json_t *settings);
/* "run 42.7 has loss 0.01, with lr=0.1"; NULL if these runs have no best. The caller frees it. */
char *ranking_best_in_words(const struct submission *sub, const struct ranges *runs);
