#include "submit/done_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "store/records.h"
#include "store/trouble.h"
#include "submit/identity.h"

#define GROWTH_FOLDER "cache/extended"

enum {
    KEY_DIGITS = 16,
    MANY_SUBMISSIONS = 5000
};

struct line {
    long id;
    const char *keys;
    long runs;
    const char *root;
    size_t root_length;
};

/* False at the end, and at a line that is damaged. */
static bool next_line(const char **cursor, struct line *line)
{
    const char *at = *cursor;

    if (!number_scan(&at, &line->id) || *at != ' ')
        return false;
    line->keys = at + 1;
    const char *blank = strchr(line->keys, ' ');
    const char *end = blank ? strchr(blank, '\n') : NULL;
    if (!end)
        return false;
    line->runs = (blank - line->keys) / KEY_DIGITS;
    line->root = blank + 1;
    line->root_length = (size_t)(end - line->root);
    *cursor = end + 1;
    return true;
}

static void add_key(struct strbuf *text, uint64_t key)
{
    char digits[KEY_DIGITS];

    for (int i = KEY_DIGITS; i-- > 0; key >>= 4)
        digits[i] = (char)('a' + (key & 15));
    strbuf_add(text, digits, sizeof digits);
}

static uint64_t key_at(const char *digits)
{
    uint64_t key = 0;

    for (int i = 0; i < KEY_DIGITS; i++)
        key = key << 4 | ((unsigned)(digits[i] - 'a') & 15);
    return key;
}

/* A run that stands for an earlier one is left to that one's line. */
static void add_line(struct strbuf *text, const struct store *store, long id)
{
    AUTO_PLAN plan = {0};
    bool is_there = store_has(store, id) && store_load_plan(store, id, &plan, NULL) == 0;
    AUTO_FREE uint64_t *keys = is_there ? plan_identities(&plan) : NULL;
    AUTO_FREE char *root = is_there ? runs_root(&plan) : xstrdup("");

    strbuf_format(text, "%ld ", id);
    for (long index = 1; keys && index <= plan.run_count; index++)
        add_key(text, plan_reused(&plan, index) ? 0 : keys[index]);
    /* The folder that holds it must do for a name with a line break. */
    if (strchr(root, '\n')) {
        *strchr(root, '\n') = '\0';
        string_replace(&root, path_parent(root));
    }
    strbuf_format(text, " %s\n", root);
}

/* By id: how many runs each extended submission has. */
static json_t *read_growth(const struct store *store)
{
    AUTO_FREE char *folder = store_path(store, GROWTH_FOLDER);
    AUTO_STRVEC names = {0};
    json_t *sizes = json_object();

    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char *dash = strchr(names.items[i], '-');
        long runs;
        if (!dash || !number_parse(dash + 1, &runs))
            continue;
        *dash = '\0';
        json_set_long(sizes, names.items[i], MAX(runs, json_get_long(sizes, names.items[i])));
    }
    return sizes;
}

void done_index_note_growth(const struct store *store, long id, long runs)
{
    AUTO_FREE char *folder = store_path(store, GROWTH_FOLDER);
    AUTO_FREE char *path = xformat("%s/%ld-%ld", folder, id, runs);

    if (folder_make(folder, NULL) == 0)
        file_write(path, "", 0, 0644, NULL);
}

/* Keeps the lines that are still whole and true, and takes their ids out of `grown`. */
static long keep_current(const char *stored, json_t *grown, long last_id, struct strbuf *text)
{
    long highest = 0;
    struct line line;

    for (const char *start = stored; next_line(&stored, &line); start = stored) {
        AUTO_FREE char *id = json_object_size(grown) ? xformat("%ld", line.id) : NULL;
        if (line.id > last_id)
            continue;
        highest = MAX(highest, line.id);
        if (id && line.runs && line.runs < json_get_long(grown, id))
            continue;
        if (id)
            json_object_del(grown, id);
        strbuf_add(text, start, (size_t)(stored - start));
    }
    return highest;
}

static void read_index(const struct store *store, struct strbuf *text)
{
    /* Another version may judge settings otherwise, and a store that has moved has other folders.
     */
    AUTO_FREE char *maker = xformat("%s %s", STINT_VERSION, store->home);
    AUTO_FREE char *path = store_path(store, CACHE_DONE, hash_text(maker).hex);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_JSON *grown = read_growth(store);
    AUTO_STRBUF stored = {0};
    long last_id = store_last_id(store);
    const char *name;
    json_t *runs;
    long id;

    /* Its submitter may be about to record it. */
    last_id -= last_id && !store_has(store, last_id);
    file_read(path, &stored, NULL);
    long highest = keep_current(strbuf_text(&stored), grown, last_id, text);
    size_t kept = text->length;
    json_object_foreach (grown, name, runs)
        if (number_parse(name, &id) && id <= highest)
            add_line(text, store, id);
    if (last_id - highest > MANY_SUBMISSIONS)
        note("reading %ld submissions; the next --skip-done will not have to", last_id - highest);
    for (id = highest + 1; id <= last_id; id++)
        add_line(text, store, id);
    if (text->length > kept && trouble_check(NULL) == 0 && folder_make(folder, NULL) == 0)
        file_publish(path, text, 0644, DISPOSABLE, NULL);
}

static int compare_keys(const void *one, const void *other)
{
    return (*(const uint64_t *)one > *(const uint64_t *)other) -
           (*(const uint64_t *)one < *(const uint64_t *)other);
}

static int compare_namesakes(const void *a, const void *b)
{
    const struct namesake *one = a;
    const struct namesake *other = b;
    long order = other->submission - one->submission ?: one->index - other->index;

    return compare_keys(&one->identity, &other->identity) ?: (order > 0) - (order < 0);
}

struct namesakes done_index_find(const struct store *store, const uint64_t *identities,
                                 size_t count)
{
    AUTO_FREE uint64_t *wanted =
        memcpy(xcalloc(count, sizeof *wanted), identities, count * sizeof *wanted);
    AUTO_STRBUF text = {0};
    struct namesakes found = {0};
    struct line line;

    qsort(wanted, count, sizeof *wanted, compare_keys);
    read_index(store, &text);
    for (const char *cursor = strbuf_text(&text); next_line(&cursor, &line);) {
        AUTO_FREE char *root = NULL;
        for (long i = 0; i < line.runs; i++) {
            uint64_t key = key_at(line.keys + i * KEY_DIGITS);
            if (!key || !bsearch(&key, wanted, count, sizeof *wanted, compare_keys))
                continue;
            if (!root && !file_exists(root = xstrndup(line.root, line.root_length)))
                break;
            *APPEND(found.items, found.count) = (struct namesake){key, line.id, i + 1};
        }
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_namesakes);
    return found;
}

size_t namesakes_first(const struct namesakes *found, uint64_t identity)
{
    size_t low = 0;

    for (size_t high = found->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (found->items[middle].identity < identity)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
