#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/hostlist.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/units.h"
#include "unit.h"

struct amount {
    const char *text;
    long value; /* -1 if the text is to be refused. */
};

static void expect_amounts(bool (*parse)(const char *, long *), const struct amount *rows)
{
    for (long value; rows->text; rows++) {
        print_message("%s\n", rows->text);
        assert_int_equal(parse(rows->text, &value) ? value : -1, rows->value);
    }
}

TEST(times_take_slurms_forms_and_units)
{
    /* clang-format off */
    expect_amounts(duration_parse, (struct amount[]){
        {"30", 1800}, {"1:30", 90}, {"4320:00", 259200}, {"24:00:00", 86400}, {"1-2", 93600},
        {"1-2:3", 93780}, {"1-24:00:00", 172800}, {"90s", 90}, {"1.5h", 5400}, {"1d12h", 129600},
        {"UNLIMITED", 0}, {"", -1}, {"-5", -1}, {"1:2:3:4", -1}, {"5x", -1}, {"h", -1},
        {"99999999999999999999", -1}, {0}});
    /* clang-format on */
}

TEST(a_bare_size_is_megabytes)
{
    /* clang-format off */
    expect_amounts(size_parse, (struct amount[]){
        {"2", 2L << 20}, {"3k", 3L << 10}, {"16GB", 16L << 30}, {"1TiB", 1L << 40}, {"0", 0},
        {"1.5G", 3L << 29}, {"G", -1}, {"-1G", -1}, {"1GG", -1}, {"999999999999999T", -1}, {0}});
    /* clang-format on */
}

TEST(host_lists_expand_in_order_and_keep_their_zeros)
{
    AUTO_STRVEC hosts = {0};

    assert_true(hostlist_expand(&hosts, "a,b[001,003],c,r[1-2]n[09-10]"));
    AUTO_FREE char *joined = strvec_join(&hosts, " ");
    assert_string_equal(joined, "a b001 b003 c r1n09 r1n10 r2n09 r2n10");
    for (const char *const *bad = WORDS("a[1-", "a[2-1]", "a[x]", "a[1-999][1-999]"); *bad; bad++)
        assert_false(hostlist_expand(&hosts, *bad));
}

TEST(a_set_of_runs_survives_being_written_down)
{
    for (uint64_t seed = 0, round = 0; round < 300; round++) {
        AUTO_RANGES set = {0};
        AUTO_RANGES read = {0};
        long members[40];
        for (size_t i = 0; i < COUNT_OF(members); i++)
            ranges_add(&set, members[i] = (i ? members[i - 1] : 0) + 1 + random_below(&seed, 2));
        AUTO_FREE char *text = ranges_format(&set);
        assert_true(ranges_parse(&read, text));
        assert_int_equal(ranges_size(&read), COUNT_OF(members));
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            assert_int_equal(ranges_at(&read, (long)i), members[i]);
            assert_int_equal(ranges_position(&read, members[i]), i);
        }
    }
}

TEST(any_bytes_survive_a_record)
{
    /* With the pieces of the characters that stand for stray bytes. */
    static const char bytes[] = "a\"\\\n\x01\x7f\x80\xbf\xc3\xa9\xef\x9e\x9f\xed\xa0\xf0\xff";

    for (uint64_t seed = 0, round = 0; round < 20000; round++) {
        char text[9] = {0};
        AUTO_STRBUF line = {0};
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = bytes[random_below(&seed, sizeof bytes - 1)];
        AUTO_JSON *record = json_words(WORDS(text));
        json_write(&line, record);
        AUTO_JSON *read = json_read(line.data, line.length);
        assert_string_equal(json_text_at(read, 0), text);
    }
}

TEST(json_is_read_as_jansson_reads_it)
{
    static const char *const pieces[] = {"{",
                                         "}",
                                         "[",
                                         "]",
                                         ",",
                                         ":",
                                         " ",
                                         "\n",
                                         "\"a\"",
                                         "\"a\":",
                                         "\"\\u00e9\":",
                                         "\"\xc3\xa9\"",
                                         "\"\xff\"",
                                         "\"\t\"",
                                         "\"",
                                         "\\",
                                         "0",
                                         "12",
                                         "-",
                                         ".5",
                                         "e3",
                                         "true",
                                         "null",
                                         "false",
                                         "123456789012345678",
                                         "\"plain and longer\"",
                                         "[1,2]",
                                         "{\"b\":0.25}"};
    long accepted = 0;

    for (uint64_t seed = 0, round = 0; round < 60000; round++) {
        AUTO_STRBUF text = {0};
        strbuf_add_text(&text, round % 2 ? "[" : "{\"a\":");
        for (long count = random_below(&seed, 5); count >= 0; count--)
            strbuf_add_text(&text, pieces[random_below(&seed, COUNT_OF(pieces))]);
        strbuf_add_text(&text, round % 2 ? "]" : "}");
        AUTO_JSON *ours = json_read(text.data, text.length);
        AUTO_JSON *theirs = json_loadb(text.data, text.length, 0, NULL);
        if ((ours || theirs) && !json_equal(ours, theirs))
            fail_msg("they differ on %s", text.data);
        assert_int_equal(json_is_readable(text.data, text.length), ours != NULL);
        accepted += ours != NULL;
    }
    assert_in_range(accepted, 5000, 55000);
}

TEST(a_number_is_written_in_the_fewest_digits_from_15_that_read_back)
{
    for (uint64_t seed = 0, round = 0; round < 60000; round++) {
        double digits = (double)random_below(&seed, 1L << 31) * (double)(1 + round % 3 * 999983);
        double value = (round % 2 ? digits : -digits) / pow(10, (double)random_below(&seed, 22));
        AUTO_FREE char *expected = NULL;
        AUTO_STRBUF text = {0};
        for (int count = 15; !expected || strtod(expected, NULL) != value; count++)
            string_replace(&expected, xformat("%.*g", count, value));
        number_write(&text, value);
        assert_string_equal(text.data, expected);
    }
}

RUN_TESTS(cmocka_unit_test(json_is_read_as_jansson_reads_it),
          cmocka_unit_test(a_number_is_written_in_the_fewest_digits_from_15_that_read_back),
          cmocka_unit_test(times_take_slurms_forms_and_units),
          cmocka_unit_test(a_bare_size_is_megabytes),
          cmocka_unit_test(host_lists_expand_in_order_and_keep_their_zeros),
          cmocka_unit_test(a_set_of_runs_survives_being_written_down),
          cmocka_unit_test(any_bytes_survive_a_record))
