/* XXH3-128 as hexadecimal text. It names content; it is no defence against an attacker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HASH_LENGTH = 32
};

struct hash {
    char hex[HASH_LENGTH + 1];
};

struct hash hash_bytes(const void *data, size_t length);
struct hash hash_text(const char *text);
/* A shorter one, for looking things up. */
uint64_t hash_number(const char *text, uint64_t seed);
/* False unless `text` is exactly a hash, so one read from a record is safe in a path. */
bool hash_parse(struct hash *hash, const char *text);
bool hash_equal(const struct hash *a, const struct hash *b);
