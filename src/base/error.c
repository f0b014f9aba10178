#include "base/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/ids.h"

int error_record(struct error *err, enum error_kind kind, const char *format, ...)
{
    int saved = errno;
    va_list args;

    if (!err)
        return -1;
    const char *cause = kind == ERROR_SYSTEM    ? strerror(saved)
                        : kind == ERROR_CONTEXT ? err->message
                                                : NULL;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    string_replace(&err->message, cause ? xformat("%s: %s", text, cause) : TAKE(text));
    err->is_usage = kind == ERROR_USAGE || (kind == ERROR_CONTEXT && err->is_usage);
    errno = saved;
    return -1;
}

void error_clear(struct error *err)
{
    string_replace(&err->message, NULL);
    err->is_usage = false;
}

static bool is_muted;

void notes_mute(bool muted)
{
    is_muted = muted;
}

/* What clears the line of a passing note, if one is there. */
static const char *erasure(bool another_follows)
{
    static atomic_bool is_there;

    return atomic_exchange(&is_there, another_follows) ? "\r\033[K" : "";
}

void note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *qualified = ids_qualify(text);
    if (!is_muted)
        fprintf(stderr, "%sstint: %s\n", erasure(false), qualified);
}

void note_passing(const char *text)
{
    if (!is_muted)
        fprintf(stderr, "%s%s%s", erasure(text), text ? "stint: " : "", text ?: "");
}
