/* cmocka, with the headers that it needs first, and random numbers that are the same everywhere. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

static inline long random_below(uint64_t *seed, long bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (long)(*seed >> 33) % bound;
}
