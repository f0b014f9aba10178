#include "base/csv.h"

#include <string.h>

/* What follows the quote that opens the cell, or NULL. */
static const char *after_opening(const char *cell)
{
    while (*cell == ' ')
        cell++;
    return *cell == '"' ? cell + 1 : NULL;
}

char *csv_take_cell(char **rest, char separator)
{
    char *cell = *rest;
    const char *from = after_opening(cell);
    char *to = cell;

    for (; from && *from && (*from != '"' || *++from == '"'); from++)
        *to++ = *from;
    char *end = strchrnul(from ?: cell, separator);
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    if (from)
        memmove(to, from, (size_t)(end - from) + 1);
    return cell;
}

const char *csv_row_end(const char *text, char separator)
{
    for (;; text++) {
        const char *quoted = after_opening(text);
        while (quoted && (*quoted != '"' || *++quoted == '"'))
            if (!*quoted++)
                return NULL;
        text = quoted ?: text;
        text += strcspn(text, (const char[]){separator, '\n', '\0'});
        if (*text != separator)
            return text;
    }
}
