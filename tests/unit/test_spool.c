/* Reading large files of records in place: the spool, and the scanner of JSON. */
#include <stdlib.h>

#include "base/json_scan.h"
#include "os/spool.h"
#include "unit.h"

static char *random_text(uint64_t *seed, long longest)
{
    static const char letters[] = "ab \"\\{}[],:\n\xc3\xa9\xff";
    struct strbuf text = {0};

    for (long left = random_below(seed, longest); left > 0; left--)
        strbuf_add_char(&text, letters[random_below(seed, sizeof letters - 1)]);
    return strbuf_take(&text);
}

static json_t *random_value(uint64_t *seed, long kind, int depth)
{
    AUTO_FREE char *text = random_text(seed, 20);

    if (kind < 4)
        return kind == 0   ? json_text(text)
               : kind == 1 ? json_integer(random_below(seed, 2000000000) - 1000000000)
               : kind == 2 ? json_real(0.5 + (double)random_below(seed, 1000))
                           : json_null();
    json_t *value = kind == 4 ? json_array() : json_object();
    for (long left = random_below(seed, 5); left > 0; left--) {
        json_t *member = random_value(seed, random_below(seed, depth ? 6 : 4), depth - 1);
        if (kind == 4)
            json_array_append_new(value, member);
        else
            json_object_set_new(value, (char[]){(char)('a' + left), '\0'}, member);
    }
    return value;
}

TEST(a_scan_finds_what_the_parser_does_and_fails_wherever_the_text_is_cut)
{
    for (uint64_t round = 0, seed = 1; round < 500; round++) {
        AUTO_JSON *object = random_value(&seed, 5, 3);
        AUTO_STRBUF text = {0};
        struct json_span key;
        size_t count = 0;
        json_write(&text, object);
        struct json_scan scan = json_scan_inside((struct json_span){text.data, text.length}, '{');
        for (; json_scan_key(&scan, &key); count++) {
            struct json_span span = json_scan_value(&scan);
            const json_t *wanted = json_object_get(object, (char[]){*key.start, '\0'});
            AUTO_JSON *parsed = json_span_parse(span);
            AUTO_FREE char *string = json_span_text(span);
            assert_true(json_equal(parsed, wanted));
            assert_string_equal(string ?: "none", json_string_value(wanted) ?: "none");
            assert_int_equal(json_span_long(span), json_integer_value(wanted));
            assert_true(json_span_double(span) == json_number_value(wanted));
        }
        assert_false(scan.failed);
        assert_int_equal(count, json_object_size(object));
        for (size_t length = 0; length < text.length; length++) {
            AUTO_FREE char *cut = memcpy(xcalloc(length, 1), text.data, length);
            for (scan = json_scan_inside((struct json_span){cut, length}, '{');
                 json_scan_key(&scan, &key);)
                json_scan_value(&scan);
            assert_true(scan.failed);
        }
    }
}

TEST(a_spool_gives_back_every_piece_and_line_in_any_order)
{
    AUTO_SPOOL *spool = NULL;
    AUTO_STRBUF all = {0};
    AUTO_WINDOW window = {0};
    struct spooled pieces[600];
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t length = (size_t)random_below(&seed, i % 50 ? 9000 : 200000);
        memset(strbuf_reserve(&all, length + 1), 'a' + (int)(i % 26), length);
        all.data[all.length + length] = '\n';
        pieces[i] = spool_add(&spool, all.data + all.length, length + 1);
        strbuf_set_length(&all, all.length + length + 1);
    }
    assert_true(all.length > 3 << 20);
    struct spooled line = {.spool = spool};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        const char *text = spool_next_line(&line, &window);
        assert_int_equal(line.length, pieces[i].length);
        assert_memory_equal(text, all.data + pieces[i].offset, line.length);
    }
    assert_null(spool_next_line(&line, &window));
    for (int i = 0; i < 1000; i++) {
        struct spooled piece = pieces[random_below(&seed, COUNT_OF(pieces))];
        assert_memory_equal(spool_read(piece, &window), all.data + piece.offset, piece.length);
    }
}

RUN_TESTS(cmocka_unit_test(a_scan_finds_what_the_parser_does_and_fails_wherever_the_text_is_cut),
          cmocka_unit_test(a_spool_gives_back_every_piece_and_line_in_any_order))
