#include "metrics/json_line.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    DEEPEST = 8,
    LONGEST_NAME = 200,
    LONGEST_VALUE = 400
};

static const char *const non_numbers[] = {"NaN", "Infinity", "-Infinity", NULL};

void metric_line_free(struct metric_line *line)
{
    free(line->fields);
    strbuf_free(&line->names);
    strbuf_free(&line->prefix);
    *line = (struct metric_line){0};
}

const char *metric_line_name(const struct metric_line *line, size_t position)
{
    return line->names.data + line->fields[position].name_at;
}

/* Each of these gives the place after what it has read, or NULL if that is malformed. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++)
        if (!*at || (*at == '\\' && !*++at))
            return NULL;
    return at + 1;
}

static const char *skip_list(const char *at)
{
    size_t depth = 0;

    do {
        depth += *at == '[';
        depth -= *at == ']';
        at = *at == '"' ? skip_string(at) : *at ? at + 1 : NULL;
    } while (at && depth);
    return at;
}

static const char *skip_digits(const char *at)
{
    const char *start = at;

    while (*at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

static const char *skip_word(const char *at, const char *const *words)
{
    for (; *words; words++)
        if (text_after(at, *words))
            return text_after(at, *words);
    return NULL;
}

static const char *skip_number(const char *at)
{
    const char *end = skip_digits(at + (*at == '-'));

    if (!end)
        return skip_word(at, non_numbers);
    if (*end == '.')
        end = skip_digits(end + 1);
    if (end && (*end == 'e' || *end == 'E'))
        end = skip_digits(end + 1 + (end[1] == '+' || end[1] == '-'));
    return end;
}

static const char *read_name(struct strbuf *into, const char *at)
{
    const char *end = *at == '"' ? skip_string(at) : NULL;
    bool plain = true;

    if (!end)
        return NULL;
    for (const char *c = at; c < end; c++)
        plain = plain && *c != '\\' && (unsigned char)*c < 0x80;
    if (plain) {
        strbuf_add(into, at + 1, (size_t)(end - at - 2));
        return end;
    }
    AUTO_JSON *name = json_loadb(at, (size_t)(end - at), JSON_DECODE_ANY, NULL);
    if (name)
        strbuf_add_text(into, json_string_value(name));
    return name ? end : NULL;
}

static void add_field(struct metric_line *line, const char *value, size_t length)
{
    if (!line->prefix.length || line->prefix.length > LONGEST_NAME || length > LONGEST_VALUE)
        return;
    if (line->count == line->capacity) {
        line->capacity = 2 * line->capacity + 8;
        line->fields = xrealloc(line->fields, line->capacity * sizeof *line->fields);
    }
    line->fields[line->count++] = (struct metric_field){line->names.length, value, length};
    strbuf_add(&line->names, line->prefix.data, line->prefix.length + 1);
}

static const char *read_object(struct metric_line *line, const char *at, int depth);

static const char *read_value(struct metric_line *line, const char *at, int depth)
{
    if (*at == '{') {
        strbuf_add_char(&line->prefix, '/');
        return read_object(line, at, depth + 1);
    }
    if (*at == '[')
        return skip_list(at);
    const char *end = *at == '"' ? skip_string(at) : skip_number(at);
    if (!end)
        return skip_word(at, WORDS("true", "false", "null"));
    add_field(line, at, (size_t)(end - at));
    return end;
}

static const char *read_object(struct metric_line *line, const char *at, int depth)
{
    size_t prefix_length = line->prefix.length;

    if (*at != '{' || depth > DEEPEST)
        return NULL;
    if (*skip_space(at + 1) == '}')
        return skip_space(at + 1) + 1;
    do {
        strbuf_set_length(&line->prefix, prefix_length);
        at = read_name(&line->prefix, skip_space(at + 1));
        if (!at || *(at = skip_space(at)) != ':')
            return NULL;
        at = read_value(line, skip_space(at + 1), depth);
        if (!at)
            return NULL;
        at = skip_space(at);
    } while (*at == ',');
    return *at == '}' ? at + 1 : NULL;
}

void metric_line_parse(struct metric_line *line, const char *text)
{
    line->count = 0;
    strbuf_set_length(&line->names, 0);
    strbuf_set_length(&line->prefix, 0);
    const char *end = read_object(line, skip_space(text), 0);
    if (!end || *skip_space(end))
        line->count = 0;
}

json_t *metric_field_value(const struct metric_field *field)
{
    if (*field->value == '"')
        return json_loadb(field->value, field->length, JSON_DECODE_ANY, NULL);
    return metric_number(strtod(field->value, NULL));
}

json_t *metric_number(double value)
{
    static const double largest_exact = 0x1p53;

    if (!isfinite(value))
        return json_string(non_numbers[isnan(value) ? 0 : value > 0 ? 1 : 2]);
    if (fabs(value) <= largest_exact && value == trunc(value))
        return json_integer((json_int_t)value);
    return json_real(value);
}

bool metric_as_number(const json_t *value, double *number)
{
    bool is_named = json_is_string(value) && words_find(non_numbers, json_string_value(value)) >= 0;

    *number = is_named ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return is_named || json_is_number(value);
}
