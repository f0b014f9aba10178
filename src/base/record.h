/*
 * Structs to JSON objects and back, by a table of their fields. Zero is absent: it is not written,
 * and a key that is missing or of another type leaves its member as it was.
 *
 * A record that has been read borrows its texts and its JSON from the object that it came from.
 */
#pragma once

#include "base/json_scan.h"
#include "base/ranges.h"

/* A number for which 0 is a value. */
struct optional {
    bool is_set;
    long value;
};

enum field_type {
    FIELD_TEXT,
    FIELD_INT,
    FIELD_LONG,
    FIELD_OPTIONAL,
    FIELD_DOUBLE,
    FIELD_BOOL,
    FIELD_WORDS,
    FIELD_RANGES,
    FIELD_JSON,
    FIELD_NAME,   /* An enum; `detail` lists its names. */
    FIELD_RECORD, /* A struct; `detail` lists its fields. */
};

/* A table ends with {0}. */
struct field {
    const char *key;
    size_t offset;
    enum field_type type;
    const void *detail;
};

/* clang-format off */
#define FIELD_AS(key, record, member)                                                              \
    {key, offsetof(struct record, member),                                                         \
     _Generic(((struct record *)0)->member, const char *: FIELD_TEXT, int: FIELD_INT,              \
              long: FIELD_LONG, struct optional: FIELD_OPTIONAL, double: FIELD_DOUBLE,             \
              bool: FIELD_BOOL, struct strvec: FIELD_WORDS, struct ranges: FIELD_RANGES,           \
              json_t *: FIELD_JSON), NULL}
#define FIELD(record, member) FIELD_AS(#member, record, member)
#define FIELD_NAMED(record, member, names) {#member, offsetof(struct record, member), FIELD_NAME, names}
#define FIELD_NESTED(record, member, fields) {#member, offsetof(struct record, member), FIELD_RECORD, fields}
/* clang-format on */

void record_read(const struct field *fields, void *record, const json_t *object);
/* The same for one member of an object that is being scanned. Only numbers, flags and names. */
void record_scan(const struct field *fields, void *record, struct json_span key,
                 struct json_span value);
/* Adds the record's members to `object`, and returns that. */
json_t *record_write(const struct field *fields, const void *record, json_t *object);
/* Frees the lists that reading has made. */
void record_release(const struct field *fields, void *record);
