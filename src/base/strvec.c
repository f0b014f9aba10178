#include "base/strvec.h"

#include <stdlib.h>
#include <string.h>

#include "base/strbuf.h"
#include "base/text.h"

void strvec_free(struct strvec *vec)
{
    for (size_t i = 0; i < vec->count; i++)
        free(vec->items[i]);
    free(vec->items);
    *vec = (struct strvec){0};
}

void strvec_add_owned(struct strvec *vec, char *text)
{
    /* The element that this adds is the NULL at the end. */
    vec->items = array_grow(vec->items, vec->count + 1, sizeof *vec->items);
    vec->items[vec->count++] = text;
}

void strvec_add(struct strvec *vec, const char *text)
{
    strvec_add_owned(vec, xstrdup(text));
}

void strvec_add_all(struct strvec *vec, const char *const *words)
{
    for (; *words; words++)
        strvec_add(vec, *words);
}

void strvec_add_unique(struct strvec *vec, const char *text)
{
    if (!strvec_has(vec, text))
        strvec_add(vec, text);
}

void strvec_remove(struct strvec *vec, size_t at)
{
    free(vec->items[at]);
    memmove(vec->items + at, vec->items + at + 1, (vec->count - at) * sizeof *vec->items);
    vec->count--;
}

void strvec_split(struct strvec *vec, const char *text, char separator)
{
    for (bool more = *text; more;) {
        const char *end = strchrnul(text, separator);
        strvec_add_owned(vec, xstrndup(text, (size_t)(end - text)));
        more = *end;
        text = end + 1;
    }
}

bool strvec_has(const struct strvec *vec, const char *text)
{
    return words_find(strvec_words(vec), text) >= 0;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strvec_sort(struct strvec *vec)
{
    if (vec->count)
        qsort(vec->items, vec->count, sizeof *vec->items, compare_items);
}

bool strvec_sorted_has(const struct strvec *vec, const char *text)
{
    return vec->count && bsearch(&text, vec->items, vec->count, sizeof *vec->items, compare_items);
}

char *strvec_join(const struct strvec *vec, const char *separator)
{
    struct strbuf joined = {0};

    for (size_t i = 0; i < vec->count; i++) {
        strbuf_add_text(&joined, i ? separator : "");
        strbuf_add_text(&joined, vec->items[i]);
    }
    return strbuf_take(&joined);
}

char *strvec_name_some(const struct strvec *vec, size_t most)
{
    AUTO_FREE char *names = strvec_join(&(struct strvec){vec->items, MIN(vec->count, most)}, ", ");

    if (vec->count > most)
        string_replace(&names, xformat("%s and %zu more", names, vec->count - most));
    return text_printable(names);
}

const char *const *strvec_words(const struct strvec *vec)
{
    static const char *const none[] = {NULL};

    return vec->items ? (const char *const *)vec->items : none;
}

int words_find(const char *const *words, const char *text)
{
    for (int i = 0; text && words[i]; i++)
        if (strcmp(words[i], text) == 0)
            return i;
    return -1;
}
