/* A growing run of bytes. Zeroed means empty. Once it has data, a NUL follows the last byte. */
#pragma once

#include "base/memory.h"

struct strbuf {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_STRBUF CLEANUP(strbuf_free) struct strbuf

void strbuf_free(struct strbuf *buf);
/* Makes room for `extra` more bytes and returns where they go. Follow with strbuf_set_length. */
char *strbuf_reserve(struct strbuf *buf, size_t extra);
void strbuf_set_length(struct strbuf *buf, size_t length);
void strbuf_add(struct strbuf *buf, const void *data, size_t length);
void strbuf_add_text(struct strbuf *buf, const char *text);
void strbuf_add_char(struct strbuf *buf, char c);
/* Several times as quick as a format, for loops over all runs. */
void strbuf_add_number(struct strbuf *buf, long number);
void strbuf_format(struct strbuf *buf, const char *format, ...) PRINTF(2, 3);
/* Adds `separator` unless the buffer is empty. */
void strbuf_separate(struct strbuf *buf, const char *separator);
void strbuf_drop_front(struct strbuf *buf, size_t length);
/* Removes the first whole line and returns it without its newline, or NULL. The caller frees it. */
char *strbuf_shift_line(struct strbuf *buf);
/* Never NULL. */
const char *strbuf_text(const struct strbuf *buf);
/* Never NULL. The caller frees it, and the buffer is empty again. */
char *strbuf_take(struct strbuf *buf);
