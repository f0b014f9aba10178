/*
 * Text to values. jansson's reader takes 200 instructions for a byte, which was most of the time of
 * every command on a large history. So it gets only the tokens that are not plain.
 */
#include <stdlib.h>

#include "base/decimal.h"
#include "base/json_scan.h"
#include "base/text.h"

static json_t *with_stray_bytes(const char *text)
{
    AUTO_STRBUF bytes = {0};

    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, 4, &code);
        length += !length;
        if (code >= STRAY_FIRST && code <= STRAY_LAST)
            strbuf_add_char(&bytes, (char)(code - STRAY_BASE));
        else
            strbuf_add(&bytes, text, length);
        text += length;
    }
    return json_text(strbuf_text(&bytes));
}

static size_t past_digits(struct json_span token, size_t at)
{
    while (at < token.length && is_digit(token.start[at]))
        at++;
    return at;
}

#define LONGEST_NUMBER "-0.00012345678901234567"

enum plain_kind {
    NOT_PLAIN,
    PLAIN_TEXT,
    PLAIN_TRUTH,
    PLAIN_INTEGER,
    PLAIN_REAL
};

/* A plain number is like -12 or 0.5, and short. */
static enum plain_kind plain_kind_of(struct json_span token)
{
    if (*token.start == '"')
        return json_plain_length(token.start + 1, token.length - 2) == token.length - 2 ? PLAIN_TEXT
                                                                                        : NOT_PLAIN;
    size_t first = *token.start == '-';
    size_t point = past_digits(token, first);
    if (point == first || (token.start[first] == '0' && point > first + 1))
        return json_span_is(token, "true") || json_span_is(token, "false") ? PLAIN_TRUTH
                                                                           : NOT_PLAIN;
    if (point == token.length)
        return point <= 18 ? PLAIN_INTEGER : NOT_PLAIN;
    return token.start[point] == '.' && point + 1 < token.length &&
                   token.length < sizeof LONGEST_NUMBER &&
                   past_digits(token, point + 1) == token.length
               ? PLAIN_REAL
               : NOT_PLAIN;
}

static json_t *read_token(struct json_span token)
{
    char text[sizeof LONGEST_NUMBER];
    char *end;

    switch (token.length ? plain_kind_of(token) : NOT_PLAIN) {
    case PLAIN_TEXT:
        return json_stringn_nocheck(token.start + 1, token.length - 2);
    case PLAIN_TRUTH:
        return json_boolean(*token.start == 't');
    case PLAIN_INTEGER:
        return json_integer(json_span_long(token));
    case PLAIN_REAL:
        *(char *)mempcpy(text, token.start, token.length) = '\0';
        return json_real(number_read(text, &end));
    default:
        break;
    }
    if (!token.length || memchr(token.start, '\0', token.length))
        return NULL;
    AUTO_JSON *value = json_loadb(token.start, token.length, JSON_DECODE_ANY, NULL);
    return json_is_string(value) && memmem(token.start, token.length, "\\uf7", 4)
               ? with_stray_bytes(json_string_value(value))
               : TAKE(value);
}

/* Takes `value` over. */
static int add_member(json_t *object, struct json_span key, json_t *value)
{
    if (json_plain_length(key.start, key.length) == key.length)
        return json_object_setn_new_nocheck(object, key.start, key.length, value);
    AUTO_JSON *name = json_loadb(key.start - 1, key.length + 2, JSON_DECODE_ANY, NULL);
    return json_object_set_new_nocheck(object, json_string_value(name), value);
}

static bool token_is_valid(struct json_span token)
{
    if (token.length && plain_kind_of(token))
        return true;
    AUTO_JSON *value = read_token(token);
    return value;
}

static bool key_is_valid(struct json_span key)
{
    return token_is_valid((struct json_span){key.start - 1, key.length + 2});
}

/* Unless it `builds`, JSON's null stands for any value that is well formed. */
static json_t *read_value(struct json_scan *scan, int depth, bool builds)
{
    char opening = json_scan_peek(scan);
    struct json_span key;

    if (depth > JSON_PARSER_MAX_DEPTH)
        return NULL;
    if (opening != '{' && opening != '[') {
        struct json_span token = json_scan_value(scan);
        return builds ? read_token(token) : token_is_valid(token) ? json_null() : NULL;
    }
    AUTO_JSON *all = !builds ? json_null() : opening == '{' ? json_object() : json_array();
    json_scan_enter(scan, opening);
    while (opening == '{' ? json_scan_key(scan, &key) : json_scan_item(scan)) {
        json_t *value = read_value(scan, depth + 1, builds);
        bool is_sound = !builds          ? value && (opening == '[' || key_is_valid(key))
                        : opening == '{' ? add_member(all, key, value) == 0
                                         : json_array_append_new(all, value) == 0;
        if (!is_sound)
            return NULL;
    }
    return scan->failed ? NULL : TAKE(all);
}

static json_t *read_whole(const char *text, size_t length, bool builds)
{
    struct json_scan scan = {text, length ? text + length : text, false};
    AUTO_JSON *value = (json_scan_peek(&scan) | 0x20) == '{' ? read_value(&scan, 1, builds) : NULL;

    return json_scan_peek(&scan) || scan.at < scan.end ? NULL : TAKE(value);
}

json_t *json_read(const char *text, size_t length)
{
    return read_whole(text, length, true);
}

bool json_is_readable(const char *text, size_t length)
{
    return read_whole(text, length, false);
}

json_t *json_read_next(const char **cursor, const char *end)
{
    while (*cursor < end) {
        const char *line = *cursor;
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        *cursor = newline ? newline + 1 : end;
        json_t *value = json_read(line, (size_t)(*cursor - line));
        if (value)
            return value;
    }
    return NULL;
}

json_t *json_span_parse(struct json_span span)
{
    return span.length && (*span.start | 0x20) == '{' ? json_read(span.start, span.length)
                                                      : read_token(span);
}
