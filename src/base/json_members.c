#include "base/json_members.h"

#include <stdlib.h>

void json_members_free(struct json_members *self)
{
    free(self->items);
}

struct json_span json_span_of(const char *text)
{
    return (struct json_span){text, strlen(text)};
}

static struct json_member *find(const struct json_members *self, struct json_span key)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].key.length == key.length &&
            memcmp(self->items[i].key.start, key.start, key.length) == 0)
            return &self->items[i];
    return NULL;
}

void json_members_set(struct json_members *self, struct json_span key, struct json_span value)
{
    struct json_member *member = find(self, key);

    *(member ?: APPEND(self->items, self->count)) = (struct json_member){key, value};
}

struct json_span json_members_get(const struct json_members *self, const char *key)
{
    const struct json_member *member = find(self, json_span_of(key));

    return member ? member->value : (struct json_span){0};
}

struct json_span json_members_take(struct json_members *self, const char *key)
{
    struct json_member *member = find(self, json_span_of(key));
    struct json_span value = member ? member->value : (struct json_span){0};

    if (member)
        member->value = (struct json_span){0};
    return value;
}

void json_member_write(struct strbuf *out, struct json_span key, struct json_span value)
{
    size_t length = key.length + value.length + strlen(",\"\":");

    if (!value.length)
        return;
    char *at = mempcpy(strbuf_reserve(out, length), ",\"", 2);
    at = mempcpy(mempcpy(at, key.start, key.length), "\":", 2);
    memcpy(at, value.start, value.length);
    strbuf_set_length(out, out->length + length);
}

void json_members_write(struct strbuf *out, const struct json_members *self)
{
    for (size_t i = 0; i < self->count; i++)
        json_member_write(out, self->items[i].key, self->items[i].value);
}
