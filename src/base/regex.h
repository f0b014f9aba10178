/* Users' regular expressions: PCRE2's, on bytes, with a limit on work. */
#pragma once

#include "base/error.h"

enum regex_use {
    REGEX_CAPTURE, /* It must have a group. */
    REGEX_SEARCH,  /* Case is ignored. */
};

struct regex;

struct regex *regex_new(const char *text, enum regex_use use, struct error *err);
void regex_free(struct regex *regex);
bool regex_match(struct regex *regex, const char *text, size_t length);
/* Where the latest match has its first group. False if that took no part. */
bool regex_group(const struct regex *regex, size_t *start, size_t *end);
/* True once a text has taken too much work, and so has counted as not matching. */
bool regex_gave_up(const struct regex *regex);
