/*
 * The source for $STINT_METRICS_FILE. It has a JSON reader of its own because Python writes NaN,
 * which is not JSON, and because a report reads millions of these lines.
 */
#pragma once

#include "metrics/source.h"

char *metrics_path(const char *records);
/*
 * Adds nothing unless `text` is a whole object. A nested object's members are named "outer/inner".
 * Lists, booleans and nulls are passed over. `name` is room to work in.
 */
void json_line_parse(struct metric_row *row, const char *text, struct strbuf *name);
