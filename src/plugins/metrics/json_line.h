/*
 * The source for $STINT_METRICS_FILE. It has a JSON reader of its own because Python writes NaN,
 * which is not JSON, and because a report reads millions of these lines.
 */
#pragma once

#include "plugins/metrics/source.h"

char *metrics_path(const char *records);
/*
 * Adds the members of the object at `text`, and gives its end; NULL if it is malformed. Those of a
 * nested object are named "outer/inner". Lists and booleans are passed over. `name` is room
 * to work in.
 */
const char *json_object_parse(struct metric_row *row, const char *text, struct strbuf *name);
/* The same for any value, which goes by `name`. */
void json_value_parse(struct metric_row *row, const char *text, struct strbuf *name);
/* For a line that is one object. Gives NULL, or what is wrong with it. */
const char *json_line_parse(struct metric_row *row, const char *line, struct strbuf *name);
