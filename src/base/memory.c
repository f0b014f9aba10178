#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("stint: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvformat(const char *format, va_list args)
{
    char usual[256]; /* vasprintf takes twice as long over a short text. */
    char *text = NULL;
    va_list again;

    va_copy(again, args);
    int length = vsnprintf(usual, sizeof usual, format, again);
    va_end(again);
    if (length >= 0 && (size_t)length < sizeof usual)
        return memcpy(checked(malloc((size_t)length + 1)), usual, (size_t)length + 1);
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    return text;
}

void string_replace(char **slot, char *owned)
{
    free(*slot);
    *slot = owned;
}

void free_pointee(void *address_of_pointer)
{
    free(take_pointer(address_of_pointer));
}

void *take_pointer(void *address_of_pointer)
{
    void *pointer;
    void *none = NULL;

    memcpy(&pointer, address_of_pointer, sizeof pointer);
    memcpy(address_of_pointer, &none, sizeof none);
    return pointer;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is implied: the power of two at or above the count. */
    if ((count & (count - 1)) == 0)
        array = xrealloc(array, (count ? count * 2 : 1) * size);
    memset((char *)array + count * size, 0, size);
    return array;
}
