#include "client/submit/inputs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/submit/identity.h"
#include "core/spec.h"
#include "os/file.h"
#include "os/path.h"
#include "os/publish.h"
#include "snapshot/ignored.h"

/* Small enough for JSON, and never 0. */
static long short_hash(const char *text, uint64_t seed)
{
    return (long)(hash_number(text, seed) >> 12) + 1;
}

/* 0 for nothing. A folder is not looked into, but a link to one may be pointed elsewhere. */
static long stamp_of(const struct plan *plan, const struct manifest *code, const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return 0;
    AUTO_FREE char *target = file_read_link(path);
    if (!S_ISREG(info.st_mode))
        return target && S_ISDIR(info.st_mode) ? short_hash(target, 0) : 0;
    AUTO_FREE char *real = target && *target != '/' ? realpath(path, NULL) : NULL;
    const struct item *frozen =
        manifest_find(code, path_below(plan_project(plan), real ?: "") ?: "");
    if (frozen && item_has_content(frozen) && path_below(plan_project(plan), path))
        return 0;
    AUTO_FREE char *facts =
        xformat("%s %ju %jd %jd.%ld", path, (uintmax_t)info.st_ino, (intmax_t)info.st_size,
                (intmax_t)info.st_ctime, info.st_ctim.tv_nsec);
    return short_hash(facts, (uint64_t)info.st_mtime);
}

/* Summed by the first part of their paths, so that a folder of many costs one line. */
static void add_unfrozen(const struct plan *plan, const struct manifest *code,
                         const struct manifest *items, json_t *stamps)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = &items->items[i];
        if ((item->kind != ITEM_LINKED && item->kind != ITEM_SYMLINK) ||
            item->sharing == SHARE_GRANTED || is_stints_own(item->path))
            continue;
        AUTO_FREE char *path = path_join(plan_project(plan), item->path);
        const char *end = strchrnul(item->path + path_climb(item->path) * strlen("../"), '/');
        AUTO_FREE char *top = xstrndup(item->path, (size_t)(end - item->path));
        long stamp = stamp_of(plan, code, path);
        if (stamp)
            json_set_long(stamps, top, json_get_long(stamps, top) ^ stamp);
    }
}

/* Where the word leads from a run's folder, if that is out of the snapshot; or NULL. */
static char *place_of(const struct plan *plan, const struct manifest *code, const char *word)
{
    if (strchr("/~", *word))
        return path_absolute("/", word);
    AUTO_FREE char *path = path_from(plan_subfolder(plan), word);
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *start = xstrndup(path, (size_t)(end - path));
        const struct item *item = manifest_find(code, start);
        if (item && (item->kind == ITEM_LINKED || item->kind == ITEM_SYMLINK))
            return path_join(plan_project(plan), path);
    }
    return NULL;
}

json_t *inputs_take(const struct store *store, const struct plan *plan, const struct manifest *code)
{
    /* These are named by their content, and touched whenever they are used. */
    AUTO_FREE char *images = store_path(store, STORE_IMAGES);
    AUTO_STRVEC words = {0};
    AUTO_MANIFEST ignored = ignored_list(store, plan, code, NULL);
    json_t *unfrozen = json_object();
    json_t *named = json_object();

    add_unfrozen(plan, code, code, unfrozen);
    add_unfrozen(plan, code, &ignored, unfrozen);
    named_inputs_find(&words, plan, 0);
    for (size_t i = 0; i < words.count; i++) {
        AUTO_FREE char *path = place_of(plan, code, words.items[i]);
        long stamp = path && !path_below(images, path) ? stamp_of(plan, code, path) : 0;
        if (stamp)
            json_set_long(named, words.items[i], stamp);
    }
    return json_pack("{soso}", "unfrozen", unfrozen, "named", named);
}

void inputs_save(const struct store *store, long id, const json_t *inputs)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_INPUTS);

    json_file_publish(path, inputs, 0644, DISPOSABLE, NULL);
}

json_t *inputs_load(const struct store *store, long id)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_INPUTS);

    return json_file_first_line(path);
}

static void add_changed(const json_t *one, const json_t *other, const struct strvec *keys,
                        struct strvec *changed)
{
    for (size_t i = 0; i < keys->count; i++)
        if (json_get_long(one, keys->items[i]) != json_get_long(other, keys->items[i]))
            strvec_add_unique(changed, keys->items[i]);
}

static bool is_older(const struct plan *plan, const struct manifest *code, const char *word,
                     double time)
{
    AUTO_FREE char *path = place_of(plan, code, word);
    struct stat info;

    return path && lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           (double)info.st_ctime + (double)info.st_ctim.tv_nsec / 1e9 <= time;
}

void inputs_differences(const struct plan *plan, const struct manifest *code, long index,
                        const json_t *now, const json_t *then, double ended, struct strvec *paths)
{
    const json_t *named_now = json_object_get(now, "named");
    const json_t *named_then = json_object_get(then, "named");
    AUTO_STRVEC tops = {0};
    AUTO_STRVEC words = {0};

    if (json_equal(now, then))
        return;
    json_get_keys(json_object_get(now, "unfrozen"), &tops);
    json_get_keys(json_object_get(then, "unfrozen"), &tops);
    add_changed(json_object_get(now, "unfrozen"), json_object_get(then, "unfrozen"), &tops, paths);
    named_inputs_find(&words, plan, index);
    for (const char *const *word = strvec_words(&words); *word; word++) {
        long stamp = json_get_long(named_then, *word);
        if (stamp != json_get_long(named_now, *word) &&
            (stamp || !is_older(plan, code, *word, ended)))
            strvec_add_unique(paths, *word);
    }
}

/* Each $NAME and ${NAME in the text, and what `send_env` passes on. */
static void add_variable_names(const char *text, const json_t *settings, struct strvec *names)
{
    AUTO_JSON *seen = json_object();

    while ((text = strchr(text, '$'))) {
        const char *name = text + 1 + (text[1] == '{');
        for (text = name; isalnum((unsigned char)*text) || *text == '_';)
            text++;
        json_object_setn_nocheck(seen, name, (size_t)(text - name), json_true());
    }
    json_get_keys(seen, names);
    json_add_to_strvec(spec_send_env(settings), names);
}

static json_t *hash_variables(const struct strvec *names, const struct plan *salting)
{
    uint64_t salt = hash_number(json_get_text(salting->head, "token"), 0);
    json_t *hashes = json_object();

    for (size_t i = 0; i < names->count; i++)
        if (getenv(names->items[i]))
            json_set_long(hashes, names->items[i], short_hash(getenv(names->items[i]), salt));
    return hashes;
}

void variables_of_plan(const struct plan *plan, struct strvec *names)
{
    AUTO_STRBUF text = {0};

    plan_write(plan, &text);
    for (size_t i = 0; i < plan->stage_count; i++)
        add_variable_names(i ? "" : text.data, plan->stages[i].settings, names);
}

void variables_of_run(const struct plan *plan, long index, struct strvec *names)
{
    AUTO_JSON *settings = plan_run_settings(plan, index);
    AUTO_JSON *work = json_pack("[oo]", work_of(settings), plan_run_params(plan, index));
    AUTO_STRBUF text = {0};

    json_write(&text, work);
    add_variable_names(text.data, settings, names);
}

json_t *variables_take(const struct plan *plan)
{
    AUTO_STRVEC names = {0};

    variables_of_plan(plan, &names);
    return hash_variables(&names, plan);
}

void variables_differences(const struct strvec *named, const struct plan *earlier,
                           const struct journal *journal, struct strvec *names)
{
    AUTO_JSON *now = hash_variables(named, earlier);

    /* A worker that one round has started may take the runs of another. */
    for (size_t i = 0; i < journal->count; i++)
        if (journal->entries[i].is_round)
            add_changed(now, journal->entries[i].variables, named, names);
}
