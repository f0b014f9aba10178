/*
 * A list of runs, or of groups of them, as the page takes it: column by column, since that is small
 * and quick to parse. web/src/data/types.ts has its form.
 */
#pragma once

#include "client/view/row_list.h"

/* The row's description, with its secrets masked. */
typedef json_t *row_masker(const struct row *row);

/*
 * With `mask` it is to be passed around: it holds no secret, and if it is huge only the columns
 * that are shown at first.
 */
void page_table_write(struct strbuf *out, const struct row_list *list, row_masker *mask);
