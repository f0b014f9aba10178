#include "base/json_scan.h"

#include <endian.h>
#include <stdint.h>
#include <stdlib.h>

static bool fail(struct json_scan *scan)
{
    scan->at = scan->end;
    scan->failed = true;
    return false;
}

static inline const char *past_blanks(const char *at, const char *end)
{
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* Eight bytes at a time, while none of them is a quote or a backslash. */
static inline const char *next_special(const char *at, const char *end)
{
    const uint64_t ones = 0x0101010101010101;

    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, 8);
        uint64_t quotes = le64toh(word) ^ (ones * '"');
        uint64_t escapes = le64toh(word) ^ (ones * '\\');
        uint64_t found = (((quotes - ones) & ~quotes) | ((escapes - ones) & ~escapes)) & ones << 7;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* These give what follows the thing at `at`, or NULL if it has no end. */
static inline const char *past_string(const char *at, const char *end)
{
    for (at++; (at = next_special(at, end)) < end; at = MIN(at + 1, end - 1) + 1)
        if (*at == '"')
            return at + 1;
    return NULL;
}

static const char *past_container(const char *at, const char *end)
{
    for (long depth = 0; at && at < end;) {
        if (*at == '"') {
            at = past_string(at, end);
            continue;
        }
        /* Square and curly brackets differ in that bit. */
        int bracket = *at++ | 0x20;
        depth += bracket == '{';
        if (bracket == '}' && --depth == 0)
            return at;
    }
    return NULL;
}

static inline const char *past_literal(const char *start, const char *end)
{
    const char *at = start;

    while ((at < end) && *at > ' ' && *at != ',' && (*at | 0x20) != '}')
        at++;
    return at > start && at < end ? at : NULL;
}

char json_scan_peek(struct json_scan *scan)
{
    scan->at = past_blanks(scan->at, scan->end);
    return (char)(scan->at < scan->end ? *scan->at : '\0');
}

bool json_scan_enter(struct json_scan *scan, char opening)
{
    if (json_scan_peek(scan) != opening)
        return fail(scan);
    scan->at++;
    return true;
}

static inline bool next_inside(struct json_scan *scan, char closing)
{
    const char *at = past_blanks(scan->at, scan->end);

    /* No value ends with an opening bracket. */
    if (at == scan->end || (*at != closing && (*at == ',') == ((scan->at[-1] | 0x20) == '{')))
        return fail(scan);
    scan->at = *at == closing ? at + 1 : past_blanks(at + (*at == ','), scan->end);
    return *at != closing;
}

bool json_scan_item(struct json_scan *scan)
{
    return next_inside(scan, ']');
}

bool json_scan_key(struct json_scan *scan, struct json_span *key)
{
    if (!next_inside(scan, '}'))
        return false;
    const char *start = scan->at;
    const char *end = scan->end;
    const char *after = start < end && *start == '"' ? past_string(start, end) : NULL;
    const char *colon = after ? past_blanks(after, end) : end;
    if (colon == end || *colon != ':')
        return fail(scan);
    *key = (struct json_span){start + 1, (size_t)(after - start) - 2};
    scan->at = colon + 1;
    return true;
}

struct json_span json_scan_value(struct json_scan *scan)
{
    const char *end = scan->end;
    const char *start = past_blanks(scan->at, end);
    const char *after = start == end             ? NULL
                        : *start == '"'          ? past_string(start, end)
                        : (*start | 0x20) == '{' ? past_container(start, end)
                                                 : past_literal(start, end);

    if (!after)
        return fail(scan), (struct json_span){0};
    scan->at = after;
    return (struct json_span){start, (size_t)(after - start)};
}

struct json_scan json_scan_inside(struct json_span span, char opening)
{
    struct json_scan scan = {span.start, span.length ? span.start + span.length : span.start,
                             false};

    json_scan_enter(&scan, opening);
    return scan;
}

static bool is_number(struct json_span span)
{
    return span.length && (*span.start == '-' || (*span.start >= '0' && *span.start <= '9'));
}

long json_span_long(struct json_span span)
{
    bool is_negative = span.length && *span.start == '-';
    long value = 0;

    for (size_t i = is_negative; i < span.length; i++) {
        if (span.start[i] < '0' || span.start[i] > '9' || i > 17)
            return 0;
        value = value * 10 + (span.start[i] - '0');
    }
    return is_negative ? -value : value;
}

double json_span_double(struct json_span span)
{
    return is_number(span) ? strtod(span.start, NULL) : 0;
}

char *json_span_text(struct json_span span)
{
    if (!span.length || *span.start != '"')
        return NULL;
    if (!memchr(span.start, '\\', span.length))
        return xstrndup(span.start + 1, span.length - 2);
    AUTO_JSON *value = json_span_parse(span);
    return xstrdup(json_string_value(value));
}

int json_span_find(struct json_span span, const char *const *words)
{
    for (int i = 0; span.length && *span.start == '"' && words[i]; i++)
        if (json_span_is((struct json_span){span.start + 1, span.length - 2}, words[i]))
            return i;
    return -1;
}
