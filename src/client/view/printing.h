/* Printing something of each of many runs, in their order, with all CPUs making the text. */
#pragma once

#include <stdio.h>

#include "client/view/row_list.h"

/*
 * Called side by side, each with its own `row`. What is printed is held in memory until its turn,
 * so it must be small.
 */
typedef void row_printer(struct row *row, size_t position, struct strbuf *out, const void *context);

void row_list_print(const struct row_list *list, row_printer *print, const void *context);
