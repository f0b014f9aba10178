#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t tail = strlen(suffix);

    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    size_t blank = strspn(text, " \t\r\n");
    return memmove(text, text + blank, length - blank + 1);
}

size_t identifier_length(const char *text)
{
    size_t length = 0;

    if (isdigit((unsigned char)*text))
        return 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

bool is_identifier(const char *text)
{
    return *text && !text[identifier_length(text)];
}

bool number_scan(const char **cursor, long *value)
{
    size_t digits = strspn(*cursor, "0123456789");

    if (digits == 0 || digits > 18)
        return false;
    for (*value = 0; digits; digits--)
        *value = *value * 10 + (*(*cursor)++ - '0');
    return true;
}

bool number_parse(const char *text, long *value)
{
    return number_scan(&text, value) && !*text;
}

const char *plural(long count)
{
    return count == 1 ? "" : "s";
}

size_t utf8_decode(const char *text, size_t available, uint32_t *code)
{
    ssize_t length = utf8proc_iterate((const uint8_t *)text, (ssize_t)available, (int32_t *)code);

    return (size_t)MAX(length, 0);
}

char *text_printable(const char *text)
{
    struct strbuf out = {0};

    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code;
        size_t length = utf8_decode(text, (size_t)(end - text), &code);
        bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
        if (length && !control)
            strbuf_add(&out, text, length);
        else if (*text == '\n' || *text == '\t')
            strbuf_add_text(&out, *text == '\n' ? "\\n" : " ");
        else
            strbuf_format(&out, "\\x%02x", (unsigned char)*text);
        text += length && !control ? length : 1;
    }
    return strbuf_take(&out);
}

void shell_quote(struct strbuf *out, const char *word)
{
    bool plain = *word;

    for (const char *c = word; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("_@%+=:,./-", *c));
    strbuf_add_text(out, plain ? "" : "'");
    for (; *word; word++)
        strbuf_add_text(out, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    strbuf_add_text(out, plain ? "" : "'");
}

char *shell_join(const char *const *words)
{
    struct strbuf line = {0};

    for (; *words; words++) {
        strbuf_separate(&line, " ");
        shell_quote(&line, *words);
    }
    return strbuf_take(&line);
}

size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a) + 1;
    size_t width = strlen(b) + 1;
    AUTO_FREE size_t *cost = xcalloc(rows * width, sizeof *cost);

    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < width; j++) {
            size_t *cell = &cost[i * width + j];
            *cell = i + j;
            if (!i || !j)
                continue;
            bool differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            *cell = MIN(*(cell - 1), *(cell - width)) + 1;
            *cell = MIN(*cell, *(cell - width - 1) + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                *cell = MIN(*cell, *(cell - 2 * width - 2) + 1);
        }
    }
    return cost[rows * width - 1];
}

char *suggestion(const char *typed, const char *const *choices)
{
    enum {
        LONGEST_NAME = 200
    };
    const char *nearest = NULL;
    size_t best = strlen(typed) / 3 + 2;

    for (; *choices && strlen(typed) < LONGEST_NAME; choices++) {
        size_t distance = strlen(*choices) < LONGEST_NAME ? edit_distance(typed, *choices) : best;
        /* "memory" for "mem", "cpus" for "cpus_per_task". */
        if (strlen(typed) > 2 && strlen(*choices) > 2 &&
            (text_after(typed, *choices) || text_after(*choices, typed)))
            distance = MIN(distance, 2);
        if (distance < best) {
            best = distance;
            nearest = *choices;
        }
    }
    return nearest ? xformat("; did you mean '%s'?", nearest) : xstrdup("");
}

void text_remove_escapes(char *line)
{
    char *to = strchr(line, '\033');

    for (const char *from = to; from;) {
        if (text_after(from, "\033[")) {
            from += 2 + strspn(from + 2, "0123456789;?");
            from += *from != '\0';
        } else if (!(*to++ = *from++)) {
            return;
        }
    }
}
