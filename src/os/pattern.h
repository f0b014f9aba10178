/*
 * Patterns for file names: {0000..1281} and {a,b} stand for names that must exist, and
 * *, ?, [a-z] and ** for those that do. A backslash takes the next character as it is.
 */
#pragma once

#include "base/strvec.h"

enum {
    PATTERN_MOST_NAMES = 10000000
};

typedef void pattern_visitor(const char *text, void *context);

/* Calls `visit` for each expansion of the braces, in order. False if there would be too many. */
bool pattern_expand_braces(const char *pattern, pattern_visitor *visit, void *context);
bool pattern_has_wildcards(const char *pattern);
/* Visits what may match below `folder`, in no order. A fixed last part is not checked. */
void pattern_match(const char *folder, const char *pattern, pattern_visitor *visit, void *context);

/* The caller frees these. */
char *pattern_escape(const char *name);
char *pattern_unescape(const char *pattern);
