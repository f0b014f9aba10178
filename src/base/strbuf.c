#include "base/strbuf.h"

#include <stdlib.h>
#include <string.h>

void strbuf_free(struct strbuf *buf)
{
    free(buf->data);
    *buf = (struct strbuf){0};
}

char *strbuf_reserve(struct strbuf *buf, size_t extra)
{
    if (!buf->data || buf->length + extra >= buf->capacity) {
        buf->capacity = MAX(buf->capacity * 2, buf->length + extra + 64);
        buf->data = xrealloc(buf->data, buf->capacity);
        buf->data[buf->length] = '\0';
    }
    return buf->data + buf->length;
}

void strbuf_set_length(struct strbuf *buf, size_t length)
{
    strbuf_reserve(buf, 0);
    buf->length = length;
    buf->data[length] = '\0';
}

void strbuf_add(struct strbuf *buf, const void *data, size_t length)
{
    char *end = strbuf_reserve(buf, length);

    if (length)
        memcpy(end, data, length);
    end[length] = '\0';
    buf->length += length;
}

void strbuf_add_text(struct strbuf *buf, const char *text)
{
    strbuf_add(buf, text, strlen(text));
}

void strbuf_add_char(struct strbuf *buf, char c)
{
    char *end = strbuf_reserve(buf, 1);

    end[0] = c;
    end[1] = '\0';
    buf->length++;
}

void strbuf_add_number(struct strbuf *buf, long number)
{
    char digits[sizeof "-9223372036854775808"];
    char *first = digits + sizeof digits;

    for (long rest = number; rest || first == digits + sizeof digits; rest /= 10)
        *--first = (char)('0' + labs(rest % 10));
    if (number < 0)
        *--first = '-';
    strbuf_add(buf, first, (size_t)(digits + sizeof digits - first));
}

void strbuf_format(struct strbuf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    strbuf_add_text(buf, text);
}

void strbuf_separate(struct strbuf *buf, const char *separator)
{
    if (buf->length)
        strbuf_add_text(buf, separator);
}

void strbuf_drop_front(struct strbuf *buf, size_t length)
{
    if (!length)
        return;
    memmove(buf->data, buf->data + length, buf->length - length);
    strbuf_set_length(buf, buf->length - length);
}

char *strbuf_shift_line(struct strbuf *buf)
{
    const char *end = buf->length ? memchr(buf->data, '\n', buf->length) : NULL;

    if (!end)
        return NULL;
    size_t length = (size_t)(end - buf->data);
    char *line = xstrndup(buf->data, length);
    strbuf_drop_front(buf, length + 1);
    return line;
}

const char *strbuf_text(const struct strbuf *buf)
{
    return buf->data ? buf->data : "";
}

char *strbuf_take(struct strbuf *buf)
{
    strbuf_reserve(buf, 0);
    char *data = buf->data;
    *buf = (struct strbuf){0};
    return data;
}
