#include "snapshot/patterns.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/strvec.h"
#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

struct pattern {
    char *base;
    struct strvec parts;
    bool anchored; /* Otherwise its one part fits a name at any depth. */
    bool negated;
    bool folders_only;
};

void patterns_free(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        free(patterns->items[i].base);
        strvec_free(&patterns->items[i].parts);
    }
    free(patterns->items);
    *patterns = (struct patterns){0};
}

void patterns_add(struct patterns *patterns, const char *base, const char *line)
{
    bool negated = *line == '!';
    AUTO_FREE char *text = xstrdup(line + negated);
    size_t length = strlen(text);

    length -= length && text[length - 1] == '\r';
    while (length && text[length - 1] == ' ' && (length < 2 || text[length - 2] != '\\'))
        length--;
    bool folders_only = length && text[length - 1] == '/';
    text[length - folders_only] = '\0';
    if (*line == '#' || !*text || text_equal(text, "/"))
        return;
    struct pattern *pattern = APPEND(patterns->items, patterns->count);
    *pattern = (struct pattern){.base = xstrdup(base),
                                .anchored = strchr(text, '/'),
                                .negated = negated,
                                .folders_only = folders_only};
    strvec_split(&pattern->parts, text + (*text == '/'), '/');
}

void patterns_add_list(struct patterns *patterns, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *written = json_text_at(list, i);
        patterns_add(patterns, "", written + (text_after(written, "./") != NULL));
    }
}

int patterns_add_file(struct patterns *patterns, const char *base, const char *path,
                      struct error *err)
{
    AUTO_STRBUF text = {0};
    AUTO_STRVEC lines = {0};
    struct stat info;

    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
        return error_usage(err, "%s is a pipe or a device, not a file of patterns; remove it",
                           path);
    if (file_read(path, &text, NULL) < 0)
        return 0;
    const char *unmarked = text_after(text.data, "\xef\xbb\xbf");
    strvec_split(&lines, unmarked ? unmarked : text.data, '\n');
    for (size_t i = 0; i < lines.count; i++)
        patterns_add(patterns, base, lines.items[i]);
    return 0;
}

static bool parts_match(const char *const *globs, const char *const *names)
{
    for (; *globs && *names; globs++, names++) {
        if (!text_equal(*globs, "**")) {
            if (fnmatch(*globs, *names, 0) != 0)
                return false;
            continue;
        }
        for (; globs[1] && *names; names++)
            if (parts_match(globs + 1, names))
                return true;
        return !globs[1];
    }
    return !*globs && !*names;
}

static bool split_below_base(const struct pattern *pattern, const char *path, struct strvec *names)
{
    const char *below = *pattern->base ? path_below(pattern->base, path) : path;

    if (below && names)
        strvec_split(names, below, '/');
    return below && *below;
}

bool patterns_match(const struct patterns *patterns, const char *path, bool is_folder)
{
    for (size_t i = patterns->count; i-- > 0;) {
        const struct pattern *pattern = &patterns->items[i];
        AUTO_STRVEC names = {0};
        if ((pattern->folders_only && !is_folder) ||
            !split_below_base(pattern, path, pattern->anchored ? &names : NULL))
            continue;
        if (pattern->anchored ? parts_match(strvec_words(&pattern->parts), strvec_words(&names))
                              : fnmatch(pattern->parts.items[0], path_name(path), 0) == 0)
            return !pattern->negated;
    }
    return false;
}

bool patterns_reach_into(const struct patterns *patterns, const char *folder)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        AUTO_STRVEC names = {0};
        bool leads =
            split_below_base(pattern, folder, &names) && names.count < pattern->parts.count;
        for (size_t j = 0; leads && j < names.count; j++)
            leads = !text_equal(pattern->parts.items[j], "**") &&
                    fnmatch(pattern->parts.items[j], names.items[j], 0) == 0;
        if (leads)
            return true;
    }
    return false;
}
