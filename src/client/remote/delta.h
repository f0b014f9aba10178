/* One text of distinct lines, told by how it differs from another. */
#pragma once

#include "base/strbuf.h"

/* Lines of "=OFFSET LENGTH", to copy from `base`, and of "+" with a new line. */
void delta_make(const struct strbuf *base, const struct strbuf *text, struct strbuf *delta);
/* False if it is malformed. */
bool delta_apply(const struct strbuf *base, const struct strbuf *delta, struct strbuf *text);
/* The lines of `text` that `base` lacks. */
void delta_new_lines(const struct strbuf *base, const struct strbuf *text, struct strbuf *lines);
