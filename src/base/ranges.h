/* A set of numbers kept as ascending spans, and written "1-4,7". Zeroed means empty. */
#pragma once

#include "base/memory.h"

struct span {
    long first;
    long last;
};

struct ranges {
    struct span *spans;
    size_t count;
};

#define AUTO_RANGES CLEANUP(ranges_free) struct ranges

/* `break` leaves only the current span; use `return` or a flag to stop early. */
#define RANGES_FOREACH(set, number)                                                                \
    for (size_t number##_span = 0; number##_span < (set)->count; number##_span++)                  \
        for (long number = (set)->spans[number##_span].first;                                      \
             (number) <= (set)->spans[number##_span].last; (number)++)

void ranges_free(struct ranges *set);
/* The span must lie above everything already in the set. */
void ranges_add_span(struct ranges *set, long first, long last);
void ranges_add(struct ranges *set, long number);
bool ranges_parse(struct ranges *set, const char *text);
char *ranges_format(const struct ranges *set);
long ranges_size(const struct ranges *set);
/* The member at `position`, counted from 0; -1 past the end. */
long ranges_at(const struct ranges *set, long position);
/* The position of `number`, or -1. */
long ranges_position(const struct ranges *set, long number);
bool ranges_has(const struct ranges *set, long number);
/* Up to `size` members, from `position` on. */
struct ranges ranges_slice(const struct ranges *set, long position, long size);
