/*
 * Output that survives a new connection. The command then starts from its first line again, and a
 * line is dropped as often as it has been shown. Runs may interleave differently the second time.
 */
#pragma once

#include "base/strbuf.h"

struct repeats {
    struct line_count *lines;
    size_t capacity;
    size_t count;
    size_t expected;    /* Repeats that have yet to come. */
    struct strbuf line; /* Unfinished. */
    size_t shown;       /* Of its bytes. */
    struct strbuf torn; /* What had been shown of a line when the link dropped. */
    /* Set beforehand for a JSON array of flat objects, each of which then counts as a line. */
    bool is_array;
    bool is_open;
    bool is_closed;
    bool in_string;
    bool is_escaped;
};

void repeats_free(struct repeats *repeats);
/* Adds what is new in `bytes` to `fresh`. */
void repeats_filter(struct repeats *repeats, const struct strbuf *bytes, struct strbuf *fresh);
/* Gives up an unfinished line that was held back, since nothing follows it for now. */
void repeats_flush(struct repeats *repeats, struct strbuf *fresh);
void repeats_restart(struct repeats *repeats);
