#include "core/exception.h"

#include <ctype.h>
#include <string.h>

#include "base/strvec.h"
#include "base/text.h"

enum {
    LONGEST = 200
};

/* Leaves, in place, what a terminal would show, without torch's "[rank3]: ". */
static const char *plain_line(char *line)
{
    char *kept = line;

    text_remove_escapes(line);
    for (const char *at = line; *at;) {
        if (*at == '\r')
            kept = *++at ? line : kept;
        else
            *kept++ = *at++;
    }
    *kept = '\0';
    const char *label_end = strstr(line, "]: ");
    return text_after(line, "[rank") && label_end ? label_end + strlen("]: ") : line;
}

/* Right after a traceback's frames any name is an exception's. Elsewhere it must sound like one. */
static bool names_exception(const char *line, bool follows_frames)
{
    const char *end = line;

    while (identifier_length(end)) {
        end += identifier_length(end);
        end += *end == '.';
    }
    AUTO_FREE char *name = xstrndup(line, (size_t)(end - line));
    if (!*name || (*end && *end != ':'))
        return false;
    return follows_frames ||
           (*end && (text_ends_with(name, "Error") || text_ends_with(name, "Exception")));
}

/* As argparse and its like end. */
static bool is_usage_error(const char *line)
{
    return text_after(line + strcspn(line, " "), " error: ") && line[strcspn(line, " ") - 1] == ':';
}

/* A launcher's says only that the program has failed. */
static bool is_launchers(const char *line)
{
    return text_contains_any(line, WORDS("ChildFailedError", "CalledProcessError",
                                         "ProcessExitedException", "ProcessRaisedException"));
}

char *exception_in(const char *output)
{
    AUTO_STRVEC lines = {0};
    const char *found = NULL;
    bool in_frames = false;
    bool is_ignored = false; /* Python has gone on after it. */

    strvec_split(&lines, output, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = plain_line(lines.items[i]);
        const char *thrown = text_after(line, "  what():  ");
        if (thrown)
            found = thrown;
        if (*line == ' ' || !*line) {
            in_frames = in_frames || text_after(line, "  File \"");
            continue;
        }
        bool is_exception = names_exception(line, in_frames);
        if ((is_exception && !is_ignored && !(found && is_launchers(line))) || is_usage_error(line))
            found = line;
        is_ignored = text_after(line, "Exception ignored ") || (is_ignored && !in_frames);
        in_frames = false;
    }
    if (!found)
        return NULL;
    size_t length = strnlen(found, LONGEST);
    while (length && (found[length] & 0xc0) == 0x80)
        length--;
    AUTO_FREE char *cut = xformat("%.*s%s", (int)length, found, found[length] ? "..." : "");
    return text_printable(text_trim(cut));
}
