#include "snapshot/manifest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "os/path.h"

static const char *const kind_names[] = {"file", "program", "symlink", "folder", "linked", NULL};
static const char *const sharing_names[] = {"", "granted", "copy", "clone", "own", NULL};

mode_t mode_withheld(mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return ~mode & needed << 3 ? 077 : ~mode & needed ? 007 : 0;
}

mode_t path_withheld(const char *top, const char *path)
{
    AUTO_FREE char *step = path_join(top, path);
    mode_t withheld = 0;

    for (struct stat info;; string_replace(&step, path_parent(step))) {
        withheld |= stat(step, &info) == 0 ? mode_withheld(info.st_mode) : 0;
        if (strlen(step) <= strlen(top))
            return withheld;
    }
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++) {
        free(manifest->items[i].path);
        free(manifest->items[i].target);
    }
    free(manifest->items);
    *manifest = (struct manifest){0};
}

struct item *manifest_add(struct manifest *manifest, enum item_kind kind, const char *path)
{
    struct item *item = APPEND(manifest->items, manifest->count);

    item->kind = kind;
    item->path = xstrdup(path);
    return item;
}

void manifest_add_like(struct manifest *manifest, const struct item *item, const char *path)
{
    struct item *copy = APPEND(manifest->items, manifest->count);

    *copy = *item;
    copy->path = xstrdup(path);
    copy->target = xstrdup(item->target);
}

bool item_has_content(const struct item *item)
{
    return item->kind == ITEM_FILE || item->kind == ITEM_PROGRAM;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(((const struct item *)a)->path, ((const struct item *)b)->path);
}

void manifest_sort(struct manifest *manifest)
{
    if (manifest->count)
        qsort(manifest->items, manifest->count, sizeof *manifest->items, compare_items);
}

const struct item *manifest_find(const struct manifest *manifest, const char *path)
{
    struct item key = {.path = (char *)path};

    return manifest->count
               ? bsearch(&key, manifest->items, manifest->count, sizeof key, compare_items)
               : NULL;
}

bool manifest_provides(const struct manifest *manifest, const char *path)
{
    for (size_t i = 0; i < manifest->count; i++) {
        const struct item *item = &manifest->items[i];
        bool is_link = item->kind == ITEM_LINKED || item->kind == ITEM_SYMLINK;
        if (path_below(path, item->path) || (is_link && path_below(item->path, path)))
            return true;
    }
    return !*path;
}

void manifest_write(const struct manifest *manifest, struct strbuf *out)
{
    for (size_t i = 0; i < manifest->count; i++) {
        const struct item *item = &manifest->items[i];
        AUTO_JSON *line = json_words(WORDS(kind_names[item->kind], item->path,
                                           item_has_content(item) ? item->hash.hex : item->target));
        if (item_has_content(item))
            json_array_append_new(line, json_integer(item->size));
        if (item->sharing != SHARE_LINK)
            json_array_append_new(line, json_text(sharing_names[item->sharing]));
        if (item->withheld)
            json_array_append_new(line, json_text(item->withheld == 077 ? "private" : "group"));
        json_write_line(out, line);
    }
}

bool manifest_parse(struct manifest *manifest, const char *text, size_t length)
{
    const char *end = text + length;

    while (text < end) {
        AUTO_JSON *line = json_read_next(&text, end);
        int kind = words_find(kind_names, json_text_at(line, 0));
        const char *path = json_text_at(line, 1);
        const char *inner = path;
        while (kind == ITEM_LINKED && text_after(inner, "../"))
            inner += strlen("../");
        if (kind < 0 || !*inner || !path_stays_inside(inner))
            return false;
        struct item *item = manifest_add(manifest, (enum item_kind)kind, path);
        if (item->kind == ITEM_LINKED)
            item->sharing = (enum sharing)MAX(words_find(sharing_names, json_text_at(line, 2)), 0);
        item->size = (long)json_integer_value(json_array_get(line, 3));
        const char *readers = json_text_at(line, item->kind == ITEM_FOLDER ? 2 : 4);
        item->withheld = text_equal(readers, "private") ? 077
                         : text_equal(readers, "group") ? 007
                                                        : 0;
        if (item->kind == ITEM_SYMLINK)
            item->target = xstrdup(json_text_at(line, 2));
        if (item_has_content(item) && !hash_parse(&item->hash, json_text_at(line, 2)))
            return false;
    }
    return true;
}
