#include "base/hash.h"

#include <string.h>
#include <xxhash.h>

static const char digits[] = "0123456789abcdef";

struct hash hash_bytes(const void *data, size_t length)
{
    XXH128_canonical_t bytes;
    struct hash hash = {0};

    XXH128_canonicalFromHash(&bytes, XXH3_128bits(data, length));
    for (size_t i = 0; i < sizeof bytes.digest; i++) {
        hash.hex[2 * i] = digits[bytes.digest[i] >> 4];
        hash.hex[2 * i + 1] = digits[bytes.digest[i] & 15];
    }
    return hash;
}

struct hash hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

uint64_t hash_number(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

bool hash_parse(struct hash *hash, const char *text)
{
    if (!text || strspn(text, digits) != HASH_LENGTH || text[HASH_LENGTH])
        return false;
    memcpy(hash->hex, text, sizeof hash->hex);
    return true;
}

bool hash_equal(const struct hash *a, const struct hash *b)
{
    return strcmp(a->hex, b->hex) == 0;
}
