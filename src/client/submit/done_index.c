#include "client/submit/done_index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/submit/identity.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/records.h"
#include "store/trouble.h"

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
    strbuf_format(text, "%0*" PRIx64, KEY_DIGITS, key);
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
static long *read_growth(const struct store *store, long last_id)
{
    AUTO_FREE char *folder = store_path(store, CACHE_EXTENDED);
    AUTO_STRVEC names = {0};
    long *sizes = xcalloc((size_t)last_id + 1, sizeof *sizes);

    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *at = names.items[i];
        long id;
        long runs;
        if (number_scan(&at, &id) && id <= last_id && *at == '-' && number_parse(at + 1, &runs))
            sizes[id] = MAX(sizes[id], runs);
    }
    return sizes;
}

void done_index_note_growth(const struct store *store, long id, long runs)
{
    AUTO_FREE char *path = store_path(store, CACHE_EXTENDED "/%ld-%ld", id, runs);

    cache_save(path, &(struct strbuf){0});
}

static void read_index(const struct store *store, struct strbuf *text)
{
    /* A store that has moved has other folders, and another version may judge otherwise. */
    AUTO_FREE char *maker = xformat("%s %s", store->home, STINT_VERSION);
    AUTO_FREE char *path = store_path(store, CACHE_DONE, hash_text(maker).hex);
    long last_id = store_last_id(store);
    AUTO_FREE long *sizes = read_growth(store, last_id);
    AUTO_STRBUF stored = {0};
    bool has_news = false;
    struct line line = {0};

    /* Its submitter may be about to record it. */
    last_id -= last_id && !store_has(store, last_id);
    file_read(path, &stored, NULL);
    const char *cursor = strbuf_text(&stored);
    for (long id = 1; id <= last_id; id++) {
        const char *start = cursor;
        bool is_known = next_line(&cursor, &line) && line.id == id;
        if (is_known && (!line.runs || line.runs >= sizes[id])) {
            strbuf_add(text, start, (size_t)(cursor - start));
            continue;
        }
        if (!is_known && !has_news && last_id - id >= MANY_SUBMISSIONS)
            note("reading %ld submissions; the next --skip-done will not have to",
                 last_id - id + 1);
        add_line(text, store, id);
        has_news = true;
    }
    if (has_news && trouble_check(NULL) == 0)
        cache_save(path, text);
}

json_t *done_index_find(const struct store *store, const uint64_t *identities, long count)
{
    AUTO_JSON *by_key = json_object();
    json_t *by_run = json_array();
    AUTO_STRBUF text = {0};
    struct line line;

    for (long i = 0; i < count; i++) {
        AUTO_STRBUF key = {0};
        add_key(&key, identities[i]);
        if (identities[i] && !json_object_get(by_key, key.data))
            json_object_set_new(by_key, key.data, json_array());
        json_array_append(by_run, json_object_get(by_key, key.data) ?: json_null());
    }
    read_index(store, &text);
    for (const char *cursor = strbuf_text(&text); next_line(&cursor, &line);) {
        AUTO_FREE char *root = NULL;
        for (json_int_t i = line.runs; i-- > 0;) {
            json_t *found = json_object_getn(by_key, line.keys + i * KEY_DIGITS, KEY_DIGITS);
            if (found && !root && !file_exists(root = xstrndup(line.root, line.root_length)))
                break;
            if (found)
                json_array_append_new(found, json_pack("[II]", (json_int_t)line.id, i + 1));
        }
    }
    return by_run;
}
