/*
 * jansson, with strings that may hold any bytes.
 *
 * Arguments and file names need not be UTF-8, but JSON must be. So on disk a stray byte 0xNN is
 * the private-use escape \uf7NN, and reading turns it back.
 */
#pragma once

#include <jansson.h>

#include "base/strbuf.h"
#include "base/strvec.h"

#define AUTO_JSON json_auto_t

enum {
    STRAY_BASE = 0xf700,
    STRAY_FIRST = 0xf780,
    STRAY_LAST = 0xf7ff
};

/* A string of any bytes; JSON null for NULL. */
json_t *json_text(const char *text);
json_t *json_words(const char *const *words);
void json_add_to_strvec(const json_t *array, struct strvec *vec);
/* The strings of an array as one text. The caller frees it. */
char *json_join(const json_t *array, const char *separator);
bool json_has_text(const json_t *array, const char *text);

/* Getters give NULL, 0 or false where the object or the key is absent or of another type. */
const char *json_get_text(const json_t *object, const char *key);
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
long json_get_long(const json_t *object, const char *key);
double json_get_double(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
/* The string at `index`, or "". */
const char *json_text_at(const json_t *array, size_t index);
void json_get_keys(const json_t *object, struct strvec *keys);
/* The member object, created if absent. */
json_t *json_ensure_object(json_t *object, const char *key);

/* NULL leaves the key out. */
void json_set_text(json_t *object, const char *key, const char *text);
void json_set_long(json_t *object, const char *key, long value);
void json_set_double(json_t *object, const char *key, double value);
void json_set_bool(json_t *object, const char *key, bool value);

/* How many of the first bytes are printable ASCII that needs no escape. */
size_t json_plain_length(const char *text, size_t length);
/* Compact and exact: the form for records. */
void json_write(struct strbuf *out, const json_t *value);
void json_write_line(struct strbuf *out, const json_t *value);
/* For other programs: a stray byte becomes U+FFFD. */
void json_write_public(struct strbuf *out, const json_t *value);

/* An object or an array; NULL if malformed. */
json_t *json_read(const char *text, size_t length);
/* Whether that would succeed, for a fraction of its cost. */
bool json_is_readable(const char *text, size_t length);
/* The next well-formed line of JSON Lines, or NULL at the end. Torn lines are passed over. */
json_t *json_read_next(const char **cursor, const char *end);
