/* Small questions about strings, and the two ways to make one safe: for a shell, for a terminal. */
#pragma once

#include <stdint.h>

#include "base/strbuf.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_contains_any(const char *text, const char *const *parts);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
/* The length of the shell identifier that `text` starts with; 0 if none. */
size_t identifier_length(const char *text);
bool is_identifier(const char *text);
/* Reads up to 18 digits and moves past them. */
bool number_scan(const char **cursor, long *value);
/* A whole string of digits. */
bool number_parse(const char *text, long *value);
const char *plural(long count);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_decode(const char *text, size_t available, uint32_t *code);
/* One line with no control characters and no invalid bytes. The caller frees it. */
char *text_printable(const char *text);

void shell_quote(struct strbuf *out, const char *word);
char *shell_join(const char *const *words);

/* Insertions, deletions, changes and swaps of neighbours each cost one; a change of case none. */
size_t edit_distance(const char *a, const char *b);
/* "; did you mean 'x'?" for the nearest of `choices`, or "". The caller frees it. */
char *suggestion(const char *typed, const char *const *choices);
/* Takes out, in place, the sequences that colour a terminal's text or move its cursor. */
void text_remove_escapes(char *line);
