#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "plugins/metrics/crc32c.h"
#include "plugins/metrics/number.h"
#include "unit.h"

TEST(both_ways_to_a_checksum_agree)
{
    uint64_t seed = 1;
    uint8_t bytes[100];

    assert_int_equal(crc32c("123456789", 9), 0xe3069283);
    for (size_t length = 0; length < sizeof bytes; length++) {
        assert_int_equal(crc32c(bytes, length), crc32c_by_table(bytes, length));
        bytes[length] = (uint8_t)random_below(&seed, 256);
    }
}

TEST(a_number_is_read_exactly_as_strtod_reads_it)
{
    static const char letters[] = "0123456789012345678901234567890123456789...--e+xn ";
    uint64_t seed = 1;

    for (int round = 0; round < 200000; round++) {
        char text[24] = {0};
        char *ours, *theirs;
        for (size_t i = (size_t)random_below(&seed, sizeof text); i-- > 0;)
            text[i] = letters[random_below(&seed, sizeof letters - 1)];
        double value = number_read(text, &ours);
        double expected = strtod(text, &theirs);
        assert_memory_equal(&value, &expected, sizeof value);
        assert_ptr_equal(ours, theirs);
    }
}

TEST(a_number_with_all_its_digits_is_rounded_as_strtod_rounds_it)
{
    uint64_t seed = 1;

    for (int round = 0; round < 100000; round++) {
        double exact = ldexp((double)random_below(&seed, 1L << 53), -(round % 140));
        AUTO_FREE char *text = xformat("%.*g", 15 + round % 6, exact);
        char *end;
        double value = number_read(text, &end);
        double expected = strtod(text, NULL);
        assert_memory_equal(&value, &expected, sizeof value);
    }
}

RUN_TESTS(cmocka_unit_test(both_ways_to_a_checksum_agree),
          cmocka_unit_test(a_number_is_read_exactly_as_strtod_reads_it),
          cmocka_unit_test(a_number_with_all_its_digits_is_rounded_as_strtod_rounds_it))
