#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

PRINTF(4, 0)
static void compose(struct error *err, bool is_usage, const char *cause, const char *format,
                    va_list args)
{
    int saved = errno;

    if (err) {
        AUTO_FREE char *text = xvformat(format, args);
        string_replace(&err->message, cause ? xformat("%s: %s", text, cause) : TAKE(text));
        err->is_usage = is_usage;
    }
    errno = saved;
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, false, NULL, format, args);
    va_end(args);
    return -1;
}

int error_usage(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, true, NULL, format, args);
    va_end(args);
    return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, false, strerror(errno), format, args);
    va_end(args);
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, err && err->is_usage, err ? err->message : NULL, format, args);
    va_end(args);
    return -1;
}

void error_clear(struct error *err)
{
    string_replace(&err->message, NULL);
    err->is_usage = false;
}

void note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    fprintf(stderr, "stint: %s\n", text);
}
