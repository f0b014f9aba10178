/* Walking the fields of a Protocol Buffers message, with no schema. Damage ends the walk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A field's number and its wire type, as they are written. */
#define VARINT(number) ((number) << 3)
#define FIXED64(number) ((number) << 3 | 1)
#define BYTES(number) ((number) << 3 | 2)
#define FIXED32(number) ((number) << 3 | 5)

struct bytes {
    const uint8_t *at;
    size_t length;
};

struct wire_field {
    uint64_t key;
    uint64_t number;
    struct bytes bytes;
};

static inline bool take_varint(struct bytes *from, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; from->length && shift < 64; shift += 7) {
        from->length--;
        *value |= (uint64_t)(*from->at & 0x7f) << shift;
        if (*from->at++ < 0x80)
            return true;
    }
    return false;
}

static inline bool take_field(struct bytes *from, struct wire_field *field)
{
    if (!take_varint(from, &field->key))
        return false;
    uint64_t type = field->key & 7;
    if (type == 0)
        return take_varint(from, &field->number);
    uint64_t length = type == 1 ? 8 : type == 5 ? 4 : UINT64_MAX;
    if ((type == 2 && !take_varint(from, &length)) || length > from->length)
        return false;
    field->bytes = (struct bytes){from->at, length};
    *from = (struct bytes){from->at + length, from->length - length};
    return true;
}
