/* Allocation that cannot fail, and variables that free themselves. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define CLEANUP(function) __attribute__((cleanup(function), unused))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define AUTO_FREE CLEANUP(free_pointee)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Moves a pointer out of a self-freeing variable. */
#define TAKE(variable) ((__typeof__(variable))take_pointer((void *)&(variable)))

/* Adds a zeroed element to `array` and gives its address. Earlier elements may move. */
#define APPEND(array, count)                                                                       \
    ((array) = array_grow((array), (count), sizeof *(array)), &(array)[(count)++])

/* These abort when memory runs out. Every record is written so that dying at any point is safe. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL gives NULL. */
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvformat(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));

/* Frees *slot and stores `owned` there. */
void string_replace(char **slot, char *owned);

void free_pointee(void *address_of_pointer);
void *take_pointer(void *address_of_pointer);
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
