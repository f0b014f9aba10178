/*
 * Picks members out of JSON text without building its tree, for files with a line for each run.
 * Text that is cut short, or whose quotes and brackets do not pair, ends every loop and sets
 * `failed`. A value that is passed over is not checked further.
 */
#pragma once

#include <string.h>

#include "base/json.h"

/* A value as it is written, or a key without its quotes. Zeroed means absent. */
struct json_span {
    const char *start;
    size_t length;
};

struct json_scan {
    const char *at;
    const char *end;
    bool failed;
};

/* The first character of what comes next, or 0. */
char json_scan_peek(struct json_scan *scan);
/* Moves into the object or array that comes next; `opening` is its bracket. */
bool json_scan_enter(struct json_scan *scan, char opening);
/* Moves to the next member's value. False, and out of the object, after the last. */
bool json_scan_key(struct json_scan *scan, struct json_span *key);
/* The same for an array's next item. */
bool json_scan_item(struct json_scan *scan);
/* Moves past the value that comes next. */
struct json_span json_scan_value(struct json_scan *scan);
/* A scan that is inside this object or array. */
struct json_scan json_scan_inside(struct json_span span, char opening);

static inline bool json_span_is(struct json_span span, const char *text)
{
    return span.length && *span.start == *text && span.length == strlen(text) &&
           memcmp(span.start, text, span.length) == 0;
}

/* Like the getters of json.h, these give NULL or 0 for a value of another type. */
long json_span_long(struct json_span span);
double json_span_double(struct json_span span);
/* The caller frees it. */
char *json_span_text(struct json_span span);
/* The position of a string in a NULL-terminated list of plain words, or -1. */
int json_span_find(struct json_span span, const char *const *words);
json_t *json_span_parse(struct json_span span);
