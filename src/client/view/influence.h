/* Which parameters mattered, among the runs of the first search or ranked grid of a listing. */
#pragma once

#include "client/view/row_list.h"

/*
 * A list with an object for each objective, as docs/reference/search.md has it. It is empty unless
 * two parameters vary. With hundreds of runs it takes about a tenth of a second.
 */
json_t *influence_describe(const struct row_list *list);
void influence_print(const struct row_list *list);
