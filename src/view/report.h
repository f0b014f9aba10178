/* The report: one HTML page that holds its data, its style and its script. */
#pragma once

#include "store/submission.h"

/* What the page shows. Its runs are as in `ls --json`, with curves, waits and advice added. */
json_t *report_describe(const struct submission *sub, const struct ranges *runs);
void report_write_page(const json_t *data, struct strbuf *page);
