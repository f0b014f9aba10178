#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/text.h"

json_t *json_text(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

json_t *json_words(const char *const *words)
{
    json_t *array = json_array();

    for (; *words; words++)
        json_array_append_new(array, json_text(*words));
    return array;
}

void json_add_to_strvec(const json_t *array, struct strvec *vec)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        strvec_add(vec, json_text_at(array, i));
}

char *json_join(const json_t *array, const char *separator)
{
    AUTO_STRVEC texts = {0};

    json_add_to_strvec(array, &texts);
    return strvec_join(&texts, separator);
}

bool json_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_text_at(array, i), text))
            return true;
    return false;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_get_text(object, key);

    return text ? text : fallback;
}

long json_get_long(const json_t *object, const char *key)
{
    return (long)json_integer_value(json_object_get(object, key));
}

double json_get_double(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

const char *json_text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));

    return text ? text : "";
}

void json_get_keys(const json_t *object, struct strvec *keys)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)object, key, value)
        strvec_add(keys, key);
}

json_t *json_ensure_object(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new_nocheck(object, key, json_object());
    return json_object_get(object, key);
}

void json_set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new_nocheck(object, key, json_text(text));
}

void json_set_long(json_t *object, const char *key, long value)
{
    json_object_set_new_nocheck(object, key, json_integer(value));
}

void json_set_double(json_t *object, const char *key, double value)
{
    json_object_set_new_nocheck(object, key, isfinite(value) ? json_real(value) : json_null());
}

void json_set_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new_nocheck(object, key, json_boolean(value));
}

size_t json_plain_length(const char *text, size_t length)
{
    const uint64_t ones = 0x0101010101010101;
    size_t plain = 0;

    /* Eight bytes at a time: each term sets the top bit of a byte that is of its kind. */
    for (uint64_t word; plain + sizeof word <= length; plain += sizeof word) {
        memcpy(&word, text + plain, sizeof word);
        if ((word | (word + ones) | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
             ((word ^ ones * '\\') - ones)) &
            ones << 7)
            break;
    }
    while (plain < length && text[plain] >= ' ' && text[plain] < 0x7f && text[plain] != '"' &&
           text[plain] != '\\')
        plain++;
    return plain;
}

static void write_string(struct strbuf *out, const char *text, bool exact)
{
    strbuf_add_char(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        size_t plain = json_plain_length(text, (size_t)(end - text));
        strbuf_add(out, text, plain);
        text += plain;
        if (text == end)
            break;
        uint32_t code;
        size_t length = utf8_decode(text, (size_t)(end - text), &code);
        /* A real character from the escape range is itself stored as stray bytes. */
        if (!length || (exact && code >= STRAY_FIRST && code <= STRAY_LAST)) {
            strbuf_format(out, "\\u%04x", exact ? STRAY_BASE + (unsigned char)*text : 0xfffd);
            length = 1;
        } else if (code == '"' || code == '\\' || code == '\n') {
            strbuf_format(out, "\\%c", code == '\n' ? 'n' : *text);
        } else if (code < 0xa0) {
            strbuf_format(out, "\\u%04x", code);
        } else {
            strbuf_add(out, text, length);
        }
        text += length;
    }
    strbuf_add_char(out, '"');
}

static void write_value(struct strbuf *out, const json_t *value, bool exact)
{
    const char *key;
    json_t *member;
    size_t count = 0;

    if (json_is_object(value)) {
        strbuf_add_char(out, '{');
        json_object_foreach ((json_t *)value, key, member) {
            if (count++)
                strbuf_add_char(out, ',');
            write_string(out, key, false);
            strbuf_add_char(out, ':');
            write_value(out, member, exact);
        }
        strbuf_add_char(out, '}');
    } else if (json_is_array(value)) {
        strbuf_add_char(out, '[');
        json_array_foreach (value, count, member) {
            if (count)
                strbuf_add_char(out, ',');
            write_value(out, member, exact);
        }
        strbuf_add_char(out, ']');
    } else if (json_is_string(value)) {
        write_string(out, json_string_value(value), exact);
    } else if (json_is_integer(value)) {
        strbuf_add_number(out, json_integer_value(value));
    } else if (json_is_real(value)) {
        number_write(out, json_real_value(value));
    } else {
        strbuf_add_text(out, json_is_true(value)    ? "true"
                             : json_is_false(value) ? "false"
                                                    : "null");
    }
}

void json_write(struct strbuf *out, const json_t *value)
{
    write_value(out, value, true);
}

void json_write_line(struct strbuf *out, const json_t *value)
{
    json_write(out, value);
    strbuf_add_char(out, '\n');
}

void json_write_public(struct strbuf *out, const json_t *value)
{
    write_value(out, value, false);
}
