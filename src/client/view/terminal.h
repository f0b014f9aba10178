/* What the terminal on a descriptor can show, and how wide text is on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct terminal {
    size_t columns; /* SIZE_MAX in a pipe, and where it is not known. So are the rows. */
    size_t rows;
    bool can_redraw;
    bool has_colour;
};

struct terminal terminal_on(int fd);
bool locale_is_utf8(void);

/* Of printable text, in columns. */
size_t text_width(const char *text);
/* The text, or its start and ".." if it is wider than `room`. The caller frees it. */
char *text_fit(const char *text, size_t room);
/* How many printable ASCII characters it starts with. */
size_t ascii_length(const char *text);
