#include "os/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/folder.h"
#include "os/path.h"

enum {
    MOST_GROUPS = 64
};

/* A pair of braces that expands: either to numbers or to `choices`. */
struct group {
    const char *open;
    const char *close;
    long first;
    long last;
    int width;
    struct strvec choices;
};

static void group_free(struct group *group)
{
    strvec_free(&group->choices);
}

/* The first of `wanted` that no backslash precedes, or the end. */
static const char *find_unescaped(const char *text, const char *wanted)
{
    while (*text && !strchr(wanted, *text))
        text += text[0] == '\\' && text[1] ? 2 : 1;
    return text;
}

static bool read_range(struct group *group)
{
    const char *first = group->open + 1;
    const char *cursor = first;

    if (!number_scan(&cursor, &group->first) || !text_after(cursor, ".."))
        return false;
    const char *last = cursor + 2;
    long first_width = cursor - first;
    cursor = last;
    if (!number_scan(&cursor, &group->last) || cursor != group->close)
        return false;
    bool padded = (*first == '0' && first_width > 1) || (*last == '0' && cursor - last > 1);
    group->width = padded ? (int)MAX(first_width, cursor - last) : 0;
    return true;
}

static bool read_choices(struct group *group)
{
    if (find_unescaped(group->open, ",}") == group->close)
        return false;
    for (const char *start = group->open + 1, *end; start <= group->close; start = end + 1) {
        end = find_unescaped(start, ",}");
        strvec_add_owned(&group->choices, xstrndup(start, (size_t)(end - start)));
    }
    return true;
}

static bool find_group(const char *text, struct group *group)
{
    for (; *(text = find_unescaped(text, "{")); text++) {
        group->open = text;
        group->close = find_unescaped(text + 1, "{}");
        if (*group->close == '}' && (read_range(group) || read_choices(group)))
            return true;
    }
    return false;
}

static long group_size(const struct group *group)
{
    return group->choices.count ? (long)group->choices.count : labs(group->last - group->first) + 1;
}

static void expand(struct strbuf *done, const char *rest, pattern_visitor *visit, void *context)
{
    CLEANUP(group_free) struct group group = {0};

    if (!find_group(rest, &group)) {
        strbuf_add_text(done, rest);
        visit(strbuf_text(done), context);
        return;
    }
    strbuf_add(done, rest, (size_t)(group.open - rest));
    size_t length = done->length;
    for (long i = 0; i < group_size(&group); i++) {
        strbuf_set_length(done, length);
        if (group.choices.count)
            strbuf_add_text(done, group.choices.items[i]);
        else
            strbuf_format(done, "%0*ld", group.width,
                          group.first + (group.last < group.first ? -i : i));
        expand(done, group.close + 1, visit, context);
    }
}

bool pattern_expand_braces(const char *pattern, pattern_visitor *visit, void *context)
{
    AUTO_STRBUF done = {0};
    const char *rest = pattern;

    for (long names = 1, groups = 0;; groups++) {
        CLEANUP(group_free) struct group group = {0};
        if (!find_group(rest, &group))
            break;
        if (groups == MOST_GROUPS || group_size(&group) > PATTERN_MOST_NAMES / names)
            return false;
        names *= group_size(&group);
        rest = group.close + 1;
    }
    strbuf_reserve(&done, strlen(pattern));
    expand(&done, pattern, visit, context);
    return true;
}

bool pattern_has_wildcards(const char *pattern)
{
    return *find_unescaped(pattern, "*?[");
}

struct search {
    const char *folder;
    pattern_visitor *visit;
    void *context;
};

/* As in bash, ** enters neither hidden folders nor links. */
static bool is_plain_folder(const char *parent, const char *name)
{
    AUTO_FREE char *path = path_join(parent, name);
    struct stat info;

    return *name != '.' && lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static void match_below(const struct search *search, const char *above, const char *pattern)
{
    if (!*pattern) {
        search->visit(above, search->context);
        return;
    }
    AUTO_FREE char *part = xstrndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *folder = path_join(search->folder, above);
    const char *rest = pattern + strlen(part) + (pattern[strlen(part)] == '/');
    bool is_fixed = !pattern_has_wildcards(part);
    bool any_depth = text_equal(part, "**") && *rest;
    AUTO_STRVEC names = {0};

    if (is_fixed)
        strvec_add_owned(&names, pattern_unescape(part));
    else
        folder_list(folder, &names, NULL);
    if (any_depth)
        match_below(search, above, rest);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *name = TAKE(names.items[i]);
        AUTO_FREE char *below = path_join(above, name);
        if (any_depth ? is_plain_folder(folder, name)
                      : is_fixed || fnmatch(part, name, FNM_PERIOD) == 0)
            match_below(search, below, any_depth ? pattern : rest);
    }
}

void pattern_match(const char *folder, const char *pattern, pattern_visitor *visit, void *context)
{
    match_below(&(struct search){folder, visit, context}, "", pattern);
}

char *pattern_escape(const char *name)
{
    struct strbuf out = {0};

    for (; *name; name++) {
        if (strchr("\\*?[]{},", *name))
            strbuf_add_char(&out, '\\');
        strbuf_add_char(&out, *name);
    }
    return strbuf_take(&out);
}

char *pattern_unescape(const char *pattern)
{
    char *name = xstrdup(pattern);
    char *end = name;

    for (; *pattern; pattern++) {
        pattern += pattern[0] == '\\' && pattern[1];
        *end++ = *pattern;
    }
    *end = '\0';
    return name;
}
