#include "plugins/metrics/crc32c.h"

#include <pthread.h>
#include <string.h>

static uint32_t table[256];

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0x82f63b78 : 0);
    }
}

uint32_t crc32c_by_table(const void *data, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t sum = UINT32_MAX;

    pthread_once(&once, fill_table);
    for (const uint8_t *at = data; length; length--)
        sum = sum >> 8 ^ table[(sum ^ *at++) & 0xff];
    return ~sum;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t by_instruction(const uint8_t *at, size_t length)
{
    uint32_t sum = UINT32_MAX;

    for (uint64_t word; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = (uint32_t)__builtin_ia32_crc32di(sum, word);
    }
    while (length--)
        sum = __builtin_ia32_crc32qi(sum, *at++);
    return ~sum;
}
#endif

uint32_t crc32c(const void *data, size_t length)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return by_instruction(data, length);
#endif
    return crc32c_by_table(data, length);
}
