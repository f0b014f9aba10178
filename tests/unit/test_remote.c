#include "base/ids.h"
#include "client/remote/delta.h"
#include "client/remote/repeats.h"
#include "unit.h"

TEST(a_delta_rebuilds_any_edit_and_holds_only_the_new_lines)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        AUTO_STRBUF base = {0};
        AUTO_STRBUF text = {0};
        AUTO_STRBUF added = {0};
        AUTO_STRBUF delta = {0};
        AUTO_STRBUF rebuilt = {0};
        AUTO_STRBUF found = {0};
        for (long line = random_below(&seed, 40); line-- > 0;) {
            long fate = random_below(&seed, 2 + round % 20);
            if (fate != 0)
                strbuf_format(&base, "[%ld]\n", line);
            if (fate != 1)
                strbuf_format(&text, "[%ld]\n", line);
            if (fate == 0)
                strbuf_format(&added, "[%ld]\n", line);
        }
        delta_make(&base, &text, &delta);
        assert_true(delta_apply(&base, &delta, &rebuilt));
        assert_string_equal(strbuf_text(&rebuilt), strbuf_text(&text));
        delta_new_lines(&base, &text, &found);
        assert_string_equal(strbuf_text(&found), strbuf_text(&added));
    }
}

TEST(output_is_shown_once_wherever_the_link_drops)
{
    uint64_t seed = 2;

    for (int round = 0; round < 500; round++) {
        CLEANUP(repeats_free) struct repeats repeats = {0};
        AUTO_STRBUF log = {0};
        AUTO_STRBUF shown = {0};
        for (int i = 0; i < 60; i++)
            strbuf_add_char(&log, "ab\n\r"[random_below(&seed, 4)]);
        for (int drops = 4; drops >= 0; drops--) {
            size_t end = drops ? (size_t)random_below(&seed, 61) : log.length;
            for (size_t at = 0, size; at < end; at += size) {
                size = 1 + (size_t)random_below(&seed, (long)(end - at));
                repeats_filter(&repeats, &(struct strbuf){log.data + at, size, 0}, &shown);
            }
            if (drops)
                repeats_restart(&repeats);
        }
        repeats_flush(&repeats, &shown);
        assert_string_equal(strbuf_text(&shown), log.data);
    }
}

TEST(only_ids_get_the_hosts_name)
{
    ids_set_host("h");
    AUTO_FREE char *text = ids_qualify("run 3 of 9 runs 4.1-2: stint resume 4, submission 4, 4 s");
    assert_string_equal(text, "run 3 of 9 runs h:4.1-2: stint resume h:4, submission h:4, 4 s");
}

RUN_TESTS(cmocka_unit_test(a_delta_rebuilds_any_edit_and_holds_only_the_new_lines),
          cmocka_unit_test(output_is_shown_once_wherever_the_link_drops),
          cmocka_unit_test(only_ids_get_the_hosts_name))
