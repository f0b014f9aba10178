#include "client/remote/delta.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

static size_t line_length(const struct strbuf *text, size_t at)
{
    const char *end = memchr(text->data + at, '\n', text->length - at);

    return end ? (size_t)(end - text->data) + 1 - at : text->length - at;
}

static bool has_at(const struct strbuf *base, size_t at, const char *line, size_t length)
{
    return at + length <= base->length && memcmp(base->data + at, line, length) == 0;
}

/* Where each line starts, from `at` up to the first of those with which both texts end. */
static json_t *index_lines(const struct strbuf *base, size_t at, const struct strbuf *text)
{
    json_t *places = json_object();
    size_t end = base->length;

    for (size_t other = text->length; end && other && base->data[end - 1] == text->data[--other];)
        end--;
    for (size_t length = 0; at < base->length && at - length <= end; at += length) {
        length = line_length(base, at);
        json_object_setn_new_nocheck(places, base->data + at, length, json_integer((json_int_t)at));
    }
    return places;
}

static void add_copy(struct strbuf *delta, size_t start, size_t end)
{
    if (end > start)
        strbuf_format(delta, "=%zu %zu\n", start, end - start);
}

void delta_make(const struct strbuf *base, const struct strbuf *text, struct strbuf *delta)
{
    AUTO_JSON *places = NULL;
    size_t start = 0;
    size_t end = 0;

    for (size_t at = 0, length; at < text->length; at += length) {
        const char *line = text->data + at;
        length = line_length(text, at);
        if (!has_at(base, end, line, length)) {
            add_copy(delta, start, end);
            places = places ? places : index_lines(base, end, text);
            const json_t *place = json_object_getn(places, line, length);
            start = end = place ? (size_t)json_integer_value(place) : end;
            if (!place) {
                strbuf_add_char(delta, '+');
                strbuf_add(delta, line, length);
                continue;
            }
        }
        end += length;
    }
    add_copy(delta, start, end);
}

bool delta_apply(const struct strbuf *base, const struct strbuf *delta, struct strbuf *text)
{
    for (size_t at = 0, length; at < delta->length; at += length) {
        const char *cursor = delta->data + at + 1;
        long start;
        long count;
        length = line_length(delta, at);
        if (delta->data[at] == '+')
            strbuf_add(text, cursor, length - 1);
        else if (number_scan(&cursor, &start) && *cursor++ == ' ' && number_scan(&cursor, &count) &&
                 (size_t)(start + count) <= base->length)
            strbuf_add(text, strbuf_text(base) + start, (size_t)count);
        else
            return false;
    }
    return true;
}

void delta_new_lines(const struct strbuf *base, const struct strbuf *text, struct strbuf *lines)
{
    AUTO_STRBUF delta = {0};

    delta_make(base, text, &delta);
    for (size_t at = 0, length; at < delta.length; at += length) {
        length = line_length(&delta, at);
        if (delta.data[at] == '+')
            strbuf_add(lines, delta.data + at + 1, length - 1);
    }
}
