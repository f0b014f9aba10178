/* An object as the text of its members, for merging and reordering them with no tree built. */
#pragma once

#include "base/json_scan.h"

struct json_member {
    struct json_span key;
    struct json_span value; /* Absent once it has been taken. */
};

/* They borrow from the text that they were found in. Zeroed means empty. */
struct json_members {
    struct json_member *items;
    size_t count;
};

void json_members_free(struct json_members *self);
struct json_span json_span_of(const char *text);
/* A key that is there already keeps its place. */
void json_members_set(struct json_members *self, struct json_span key, struct json_span value);
struct json_span json_members_get(const struct json_members *self, const char *key);
struct json_span json_members_take(struct json_members *self, const char *key);
/* Each as `,"key":value`. */
void json_member_write(struct strbuf *out, struct json_span key, struct json_span value);
void json_members_write(struct strbuf *out, const struct json_members *self);
