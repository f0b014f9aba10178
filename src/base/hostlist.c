#include "base/hostlist.h"

#include <string.h>

#include "base/text.h"

enum {
    LONGEST_HOST = 255
};

/* Reads "1,3-5]" into its numbers, keeping leading zeros. */
static bool read_bracket(const char **cursor, struct strvec *numbers)
{
    do {
        const char *start = *cursor;
        long first;
        if (!number_scan(cursor, &first))
            return false;
        int width = (int)(*cursor - start);
        long last = first;
        if (**cursor == '-') {
            ++*cursor;
            if (!number_scan(cursor, &last) || last < first)
                return false;
        }
        if (last - first + (long)numbers->count >= HOSTLIST_MAX_HOSTS)
            return false;
        for (; first <= last; first++)
            strvec_format(numbers, "%0*ld", width, first);
    } while (*(*cursor)++ == ',');
    return (*cursor)[-1] == ']';
}

static bool extend_names(struct strvec *names, const struct strvec *endings)
{
    AUTO_STRVEC stems = *names;

    *names = (struct strvec){0};
    if (!stems.count || !endings->count || stems.count * endings->count > HOSTLIST_MAX_HOSTS ||
        strlen(stems.items[0]) + strlen(endings->items[0]) > LONGEST_HOST)
        return false;
    for (size_t i = 0; i < stems.count; i++)
        for (size_t j = 0; j < endings->count; j++)
            strvec_format(names, "%s%s", stems.items[i], endings->items[j]);
    return true;
}

static bool expand_one(struct strvec *hosts, const char **cursor)
{
    AUTO_STRVEC names = {0};

    strvec_add(&names, "");
    do {
        AUTO_STRVEC endings = {0};
        size_t plain = strcspn(*cursor, "[], \t\n");
        if (plain) {
            strvec_add_owned(&endings, xstrndup(*cursor, plain));
            *cursor += plain;
        } else if (*(*cursor)++ != '[' || !read_bracket(cursor, &endings)) {
            return false;
        }
        if (!extend_names(&names, &endings))
            return false;
    } while (**cursor && **cursor != ',');
    strvec_add_all(hosts, strvec_words(&names));
    return hosts->count <= HOSTLIST_MAX_HOSTS;
}

bool hostlist_expand(struct strvec *hosts, const char *list)
{
    while (*list) {
        if (!expand_one(hosts, &list))
            return false;
        list += *list == ',';
    }
    return true;
}

bool hostlist_has(const char *list, const char *host)
{
    AUTO_STRVEC hosts = {0};

    return hostlist_expand(&hosts, list) && strvec_has(&hosts, host);
}

bool host_is_valid(const char *name)
{
    return strspn(name, LETTERS_AND_DIGITS "_") && !name[strspn(name, LETTERS_AND_DIGITS "_.@-")];
}
