#include "base/ranges.h"

#include <stdlib.h>

#include "base/text.h"

void ranges_free(struct ranges *set)
{
    free(set->spans);
    *set = (struct ranges){0};
}

void ranges_add_span(struct ranges *set, long first, long last)
{
    if (set->count && set->spans[set->count - 1].last + 1 == first)
        set->spans[set->count - 1].last = last;
    else
        *APPEND(set->spans, set->count) = (struct span){first, last};
}

void ranges_add(struct ranges *set, long number)
{
    ranges_add_span(set, number, number);
}

bool ranges_parse(struct ranges *set, const char *text)
{
    for (long previous = -1; *text;) {
        long first;
        if ((previous >= 0 && *text++ != ',') || !number_scan(&text, &first) || first <= previous)
            return false;
        previous = first;
        if (*text == '-') {
            text++;
            if (!number_scan(&text, &previous) || previous < first)
                return false;
        }
        ranges_add_span(set, first, previous);
    }
    return true;
}

char *ranges_format(const struct ranges *set)
{
    struct strbuf text = {0};

    for (size_t i = 0; i < set->count; i++) {
        strbuf_separate(&text, ",");
        strbuf_format(&text, "%ld", set->spans[i].first);
        if (set->spans[i].last != set->spans[i].first)
            strbuf_format(&text, "-%ld", set->spans[i].last);
    }
    return strbuf_take(&text);
}

static long span_size(struct span span)
{
    return span.last - span.first + 1;
}

long ranges_size(const struct ranges *set)
{
    long size = 0;

    for (size_t i = 0; i < set->count; i++)
        size += span_size(set->spans[i]);
    return size;
}

long ranges_at(const struct ranges *set, long position)
{
    for (size_t i = 0; i < set->count && position >= 0; i++) {
        if (position < span_size(set->spans[i]))
            return set->spans[i].first + position;
        position -= span_size(set->spans[i]);
    }
    return -1;
}

long ranges_position(const struct ranges *set, long number)
{
    long position = 0;

    for (size_t i = 0; i < set->count && number >= set->spans[i].first; i++) {
        if (number <= set->spans[i].last)
            return position + number - set->spans[i].first;
        position += span_size(set->spans[i]);
    }
    return -1;
}

static int compare_with_span(const void *number, const void *member)
{
    const struct span *span = member;

    return *(const long *)number < span->first ? -1 : *(const long *)number > span->last;
}

bool ranges_has(const struct ranges *set, long number)
{
    return set->count &&
           bsearch(&number, set->spans, set->count, sizeof *set->spans, compare_with_span);
}

struct ranges ranges_slice(const struct ranges *set, long position, long size)
{
    struct ranges slice = {0};

    for (size_t i = 0; i < set->count && size > 0; i++) {
        long taken = MIN(size, span_size(set->spans[i]) - position);
        if (taken > 0) {
            long first = set->spans[i].first + position;
            ranges_add_span(&slice, first, first + taken - 1);
            size -= taken;
        }
        position = MAX(0, position - span_size(set->spans[i]));
    }
    return slice;
}
