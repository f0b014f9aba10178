#include "core/hydra.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    MOST_DEPTH = 64
};

static const char blanks[] = " \t";

/* Hydra's identifiers may hold dashes, and those in a dotted path dollar signs too. */
static size_t word_length(const char *text, const char *also)
{
    size_t length = 0;

    while (isalpha((unsigned char)text[length]) || (text[length] && strchr(also, text[length])) ||
           (length && (isdigit((unsigned char)text[length]) || text[length] == '-')))
        length++;
    return length;
}

static const char *skip_package(const char *text)
{
    for (const char *part = text;;) {
        size_t digits = *part == '0' ? 1 : strspn(part, "0123456789");
        const char *end = part + (digits ? digits : word_length(part, "_$"));
        if (end == part || (digits && part == text && *end != '.'))
            return text;
        if (*end != '.')
            return end;
        part = end + 1;
    }
}

static const char *skip_group(const char *text)
{
    text += word_length(text, "_");
    while (*text == '/' && word_length(text + 1, "_"))
        text += 1 + word_length(text + 1, "_");
    return text;
}

bool hydra_is_name(const char *name)
{
    const char *key = name + (text_after(name, "++") ? 2 : *name == '+' || *name == '~');
    const char *end =
        word_length(key, "_") && strchr(key, '/') ? skip_group(key) : skip_package(key);

    return end != key && !*(*end == '@' ? skip_package(end + 1) : end);
}

bool hydra_alone_allows(const char *name)
{
    return strpbrk(name, "+~./@");
}

void hydra_value_free(struct hydra_value *value)
{
    for (size_t i = 0; i < value->count; i++)
        hydra_value_free(&value->parts[i]);
    free(value->parts);
    free(value->text);
    free(value->function);
    free(value->keyword);
    *value = (struct hydra_value){0};
}

static bool take(const char **cursor, char wanted)
{
    const char *next = *cursor + strspn(*cursor, blanks);

    if (*next == wanted)
        *cursor = next + 1;
    return *next == wanted;
}

static bool scan_quoted(const char **cursor)
{
    const char *end = *cursor + 1;

    for (; *end != **cursor; end++) {
        end += *end == '\\';
        if (!*end)
            return false;
    }
    *cursor = end + 1;
    return true;
}

/* Stops before trailing blanks. A dictionary's key has neither colons nor interpolations. */
static bool scan_plain(const char **cursor, bool is_key)
{
    const char *start = *cursor;

    for (const char *next = start; *next;) {
        size_t inside = !is_key && text_after(next, "${") ? strcspn(next + 2, "}") : 0;
        if (strchr(blanks, *next)) {
            next++;
            continue;
        }
        if (inside && next[2 + inside])
            next += inside + 3;
        else if (*next == '\\' && next[1] && strchr("\\()[]{}:=, \t", next[1]))
            next += 2;
        else if (isalnum((unsigned char)*next) || strchr("_/-\\+.$%*@?|", *next) ||
                 (*next == ':' && !is_key))
            next++;
        else
            break;
        *cursor = next;
    }
    return *cursor != start;
}

/* The word at the cursor, if `mark` follows it. The caller frees it. */
static char *take_word_before(const char **cursor, char mark)
{
    const char *word = *cursor + strspn(*cursor, blanks);
    const char *end = word + word_length(word, "_");
    size_t length = (size_t)(end - word);

    if (!length || !take(&end, mark))
        return NULL;
    *cursor = end;
    return xstrndup(word, length);
}

static bool read_element(struct hydra_value *value, const char **cursor, int depth);

static bool read_parts(struct hydra_value *value, const char **cursor, char closer, int depth)
{
    if (closer && take(cursor, closer))
        return true;
    do {
        struct hydra_value *part = APPEND(value->parts, value->count);
        if (value->kind == HYDRA_CALL)
            part->keyword = take_word_before(cursor, '=');
        if (value->kind == HYDRA_DICT && !(scan_plain(cursor, true) && take(cursor, ':')))
            return false;
        if (!read_element(part, cursor, depth + 1))
            return false;
    } while (take(cursor, ','));
    return take(cursor, closer);
}

static bool read_element(struct hydra_value *value, const char **cursor, int depth)
{
    const char *start = *cursor += strspn(*cursor, blanks);
    bool is_read;

    if (depth > MOST_DEPTH)
        return false;
    if (*start == '"' || *start == '\'') {
        value->kind = HYDRA_QUOTED;
        is_read = scan_quoted(cursor);
    } else if (take(cursor, '[') || take(cursor, '{')) {
        value->kind = *start == '[' ? HYDRA_LIST : HYDRA_DICT;
        is_read = read_parts(value, cursor, *start == '[' ? ']' : '}', depth);
    } else if ((value->function = take_word_before(cursor, '('))) {
        value->kind = HYDRA_CALL;
        is_read = read_parts(value, cursor, ')', depth);
    } else {
        is_read = scan_plain(cursor, false);
    }
    value->text = xstrndup(start, (size_t)(*cursor - start));
    return is_read;
}

bool hydra_parse(struct hydra_value *value, const char *text)
{
    *value = (struct hydra_value){.kind = HYDRA_COMMAS, .text = xstrdup(text)};
    if (!read_parts(value, &text, '\0', 0))
        return false;
    if (value->count == 1) {
        AUTO_HYDRA_VALUE whole = *value;
        *value = whole.parts[0];
        whole.count = 0;
    }
    return true;
}

static bool is_one_value(const char *text)
{
    AUTO_HYDRA_VALUE value = {0};

    return hydra_parse(&value, text) && value.kind != HYDRA_COMMAS && text_equal(value.text, text);
}

char *hydra_one_value(const char *text)
{
    struct strbuf quoted = {0};

    if (!*text || is_one_value(text))
        return xstrdup(text);
    strbuf_add_char(&quoted, '"');
    while (*text) {
        /* Backslashes stand for themselves, except before a quote. */
        size_t slashes = strspn(text, "\\");
        char next = text[slashes];
        if (next == '"' || !next)
            strbuf_add(&quoted, text, slashes);
        if (next == '"')
            strbuf_add_char(&quoted, '\\');
        strbuf_add(&quoted, text, slashes + (next != '\0'));
        text += slashes + (next != '\0');
    }
    strbuf_add_char(&quoted, '"');
    return strbuf_take(&quoted);
}
