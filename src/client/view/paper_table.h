/* The rows of `ls` as a table for a paper or a README. */
#pragma once

#include "client/view/listing.h"

/* Says on standard error what a reader of the table could not tell from it. */
void paper_table_print(const struct row_list *list, bool as_latex);
