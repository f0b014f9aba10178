#include "view/changes.h"

#include <stdio.h>

#include "base/text.h"
#include "model/sweep.h"
#include "os/path.h"
#include "os/spawn.h"
#include "snapshot/objects.h"
#include "spec/value.h"
#include "view/table.h"

void version_free(struct version *version)
{
    string_replace(&version->label, NULL);
    json_decref(version->settings);
    manifest_free(&version->code);
}

/* Each setting as text, with a key for each member of a map: "params.lr". */
static json_t *flatten(const json_t *settings)
{
    json_t *flat = json_object();
    const char *key;
    const char *name;
    json_t *value;
    json_t *member;

    json_object_foreach ((json_t *)settings, key, value) {
        json_object_foreach (value, name, member) {
            /* The rest of a script follows from its text. */
            if (text_equal(key, "script") && !text_equal(name, "text"))
                continue;
            AUTO_FREE char *full = xformat("%s.%s", key, name);
            AUTO_FREE char *text = text_equal(key, "params") && json_is_array(member)
                                       ? sweep_format(member)
                                       : value_format(member);
            json_set_text(flat, full, text);
        }
        AUTO_FREE char *text = json_is_object(value) ? NULL : value_format(value);
        json_set_text(flat, key, text);
    }
    return flat;
}

static json_t *setting_changes(const json_t *before, const json_t *after)
{
    AUTO_JSON *old = flatten(before);
    AUTO_JSON *new = flatten(after);
    AUTO_JSON *all = json_copy(old);
    json_t *changes = json_array();
    const char *key;
    json_t *value;

    json_object_update(all, new);
    json_object_foreach (all, key, value)
        if (!text_equal(json_get_text(old, key), json_get_text(new, key)))
            json_array_append_new(changes, json_pack("{sososo}", "setting", json_text(key),
                                                     "before", json_text(json_get_text(old, key)),
                                                     "after", json_text(json_get_text(new, key))));
    return changes;
}

/* Links to data and empty folders are not code. */
static const struct item *find_code(const struct manifest *manifest, const char *path)
{
    const struct item *item = manifest_find(manifest, path);

    return item && item->kind != ITEM_LINKED && item->kind != ITEM_FOLDER ? item : NULL;
}

json_t *changes_between(const struct version *before, const struct version *after)
{
    json_t *files = json_array();
    AUTO_STRVEC paths = {0};

    for (size_t i = 0; i < before->code.count; i++)
        strvec_add(&paths, before->code.items[i].path);
    for (size_t i = 0; i < after->code.count; i++)
        if (!manifest_find(&before->code, after->code.items[i].path))
            strvec_add(&paths, after->code.items[i].path);
    strvec_sort(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        const struct item *old = find_code(&before->code, paths.items[i]);
        const struct item *new = find_code(&after->code, paths.items[i]);
        bool same = old && new ? old->kind == new->kind &&hash_equal(&old->hash, &new->hash) &&
                                     text_equal(old->target, new->target)
                               : old == new;
        if (!same)
            json_array_append_new(files,
                                  json_pack("{soss}", "path", json_text(paths.items[i]), "change",
                                            !old   ? "added"
                                            : !new ? "removed"
                                                   : "changed"));
    }
    return json_pack("{soso}", "settings", setting_changes(before->settings, after->settings),
                     "files", files);
}

static char *content_path(const struct store *store, const struct version *version,
                          const char *path)
{
    const struct item *item = find_code(&version->code, path);

    if (!item || !item_has_content(item))
        return xstrdup("/dev/null");
    return version->live_root ? path_join(version->live_root, path)
                              : object_path(store, &item->hash);
}

static void print_lines_only_in(const json_t *change, const char *side, const char *other,
                                char mark)
{
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC others = {0};

    strvec_split(&lines, json_get_text_or(change, side, ""), '\n');
    strvec_split(&others, json_get_text_or(change, other, ""), '\n');
    strvec_sort(&others);
    for (size_t i = 0; i < lines.count; i++)
        if (!strvec_sorted_has(&others, lines.items[i]))
            print_line("%c%s", mark, lines.items[i]);
}

static void print_setting_change(const json_t *change)
{
    if (!text_equal(json_get_text(change, "setting"), "script.text")) {
        print_line("%s: %s -> %s", json_get_text(change, "setting"),
                   json_get_text_or(change, "before", "(unset)"),
                   json_get_text_or(change, "after", "(unset)"));
        return;
    }
    print_line("changed the script");
    print_lines_only_in(change, "before", "after", '-');
    print_lines_only_in(change, "after", "before", '+');
}

void changes_print(const struct store *store, const json_t *changes, const struct version *before,
                   const struct version *after)
{
    size_t i;
    json_t *change;

    json_array_foreach (json_object_get(changes, "settings"), i, change)
        print_setting_change(change);
    json_array_foreach (json_object_get(changes, "files"), i, change) {
        const char *path = json_get_text(change, "path");
        AUTO_FREE char *old = content_path(store, before, path);
        AUTO_FREE char *new = content_path(store, after, path);
        AUTO_FREE char *old_label = path_join(before->label, path);
        AUTO_FREE char *new_label = path_join(after->label, path);
        AUTO_RESULT result = {0};
        command_run(&(struct command){.argv = WORDS("diff", "-u", "-L", old_label, "-L", new_label,
                                                    old, new),
                                      .timeout = 60},
                    &result, NULL);
        print_line("%s %s", json_get_text(change, "change"), path);
        fwrite(strbuf_text(&result.out), 1, result.out.length, stdout);
    }
}
