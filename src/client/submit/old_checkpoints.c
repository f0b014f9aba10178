#include "client/submit/old_checkpoints.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/checkout.h"
#include "store/checkpoint.h"
#include "store/folder_claim.h"
#include "store/records.h"

/* Whether the number at `at` tells the parts of one checkpoint apart, or several models. */
static bool numbers_a_part(const char *name, const char *at)
{
    const char *after = at + strspn(at, "0123456789");
    const char *end = at;

    while (end > name && !isalnum((unsigned char)end[-1]))
        end--;
    const char *word = end;
    while (word > name && isalpha((unsigned char)word[-1]))
        word--;
    for (const char *const *part =
             WORDS("r", "rank", "shard", "part", "of", "node", "gpu", "mp", "tp", "pp", "dp",
                   "fold", "seed", "split", "stage", "trial", "run", "version");
         *part; part++)
        if (strlen(*part) == (size_t)(end - word) && strncasecmp(word, *part, strlen(*part)) == 0)
            return true;
    return text_after(after, "-of-") || text_after(after, "_of_");
}

/* The path, with the steps left out of the last of its names that has any. */
static char *series_of(const char *path)
{
    AUTO_STRVEC names = {0};

    strvec_split(&names, path, '/');
    for (size_t i = names.count; i-- > 0;) {
        const char *name = names.items[i];
        AUTO_STRBUF masked = {0};
        for (const char *at = name; *at;) {
            size_t digits = strspn(at, "0123456789");
            if (digits && !numbers_a_part(name, at))
                strbuf_add_char(&masked, '*');
            else
                strbuf_add(&masked, at, MAX(digits, 1));
            at += MAX(digits, 1);
        }
        if (!text_equal(strbuf_text(&masked), name)) {
            string_replace(&names.items[i], strbuf_take(&masked));
            break;
        }
    }
    return strvec_join(&names, "/");
}

/* No link leads out on the way, and no folder on it is another run's `dir`. */
static bool lies_in_own_folder(const struct assignment *run, const char *root, const char *path)
{
    const char *below = path_below(run->folder, path);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *direct = below && *below ? path_join(root, below) : NULL;

    if (!direct || !text_equal(real, direct))
        return false;
    while (!text_equal(real, root)) {
        string_replace(&real, path_parent(real));
        AUTO_FOLDER_CLAIM claim = folder_claim_latest(real);
        if (claim.number && !folder_claim_is_for(&claim, run->plan, run->index))
            return false;
    }
    return true;
}

/* In a `dir`, what is older than the submission may be anyone's. */
static bool was_saved_by(const struct assignment *run, bool has_named_folder, const char *path)
{
    time_t stamp = run_folder_stamp(run->plan);
    struct stat info;

    return lstat(path, &info) == 0 && !checkout_made(stamp, &info) &&
           (!has_named_folder ||
            (double)info.st_mtime + 1 >= json_get_double(run->plan->head, "time"));
}

/* Links, and DeepSpeed's and Megatron's notes of the latest. */
static void add_pointed_to(const char *path, const struct stat *info, void *targets)
{
    const char *name = path_name(path);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *text = NULL;
    AUTO_FREE char *target = NULL;

    if (S_ISLNK(info->st_mode))
        target = xstrdup(path);
    else if (text_equal(name, "latest") && info->st_size < 4096 && (text = file_read_text(path)))
        target = path_join(folder, text);
    else if (text_equal(name, "latest_checkpointed_iteration.txt") && (text = file_read_text(path)))
        target = xformat("%s/iter_%07ld", folder, strtol(text, NULL, 10));
    char *real = target ? realpath(target, NULL) : NULL;
    if (real)
        strvec_add_owned(targets, real);
}

static void keep_best_of_trainer(const char *checkpoint, struct strvec *kept)
{
    AUTO_FREE char *path = path_join(checkpoint, "trainer_state.json");
    AUTO_FREE char *text = file_exists(path) ? file_read_text(path) : NULL;
    /* Not parsed whole, since a loss that was NaN makes it invalid JSON. */
    const char *key = text ? strstr(text, "\"best_model_checkpoint\"") : NULL;
    const char *value = key ? strchr(key, ':') : NULL;
    AUTO_JSON *best =
        value ? json_loads(value + 1, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    AUTO_FREE char *folder = path_parent(checkpoint);

    if (json_is_string(best))
        strvec_add_owned(kept, path_join(folder, path_name(json_string_value(best))));
}

static void judge_series(struct strvec *series, const char *mark, bool has_completed,
                         struct strvec *kept)
{
    AUTO_FREE char *newest = checkpoint_newest_among(series, mark);

    if (!newest) {
        strvec_add_all(kept, strvec_words(series));
        return;
    }
    strvec_add(kept, newest);
    keep_best_of_trainer(newest, kept);
    strvec_remove(series, (size_t)words_find(strvec_words(series), newest));
    /* Most formats do not show that they were cut short. */
    AUTO_FREE char *before = has_completed ? NULL : checkpoint_newest_among(series, mark);
    if (before && tree_size(newest) < tree_size(before))
        strvec_add(kept, before);
}

static void keep_newest_of_each(const struct assignment *run, const struct strvec *paths,
                                const char *mark, bool has_completed, struct strvec *kept)
{
    AUTO_JSON *all = json_object();
    const char *key;
    json_t *members;

    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *name = series_of(path_below(run->folder, paths->items[i]));
        struct hash hash = hash_text(name);
        if (!json_object_get(all, hash.hex))
            json_object_set_new(all, hash.hex, json_array());
        json_array_append_new(json_object_get(all, hash.hex), json_integer((json_int_t)i));
    }
    json_object_foreach (all, key, members) {
        AUTO_STRVEC series = {0};
        for (size_t i = 0; i < json_array_size(members); i++)
            strvec_add(&series, paths->items[json_integer_value(json_array_get(members, i))]);
        judge_series(&series, mark, has_completed, kept);
    }
}

/* Whether it is one of them, holds one or lies in one. */
static bool touches_any(const struct strvec *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_below(path, paths->items[i]) || path_below(paths->items[i], path))
            return true;
    return false;
}

static bool holds_any(const struct strvec *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_below(path, paths->items[i]))
            return true;
    return false;
}

enum checkpoints_found old_checkpoints(const struct assignment *run, bool has_completed,
                                       struct strvec *old)
{
    AUTO_JSON *named = folder_reference(run->plan, run->index);
    AUTO_FREE char *root = realpath(run->folder, NULL);
    AUTO_STRVEC all = {0};
    AUTO_STRVEC own = {0};
    AUTO_STRVEC kept = {0};
    AUTO_STRVEC targets = {0};

    if (!root)
        return CHECKPOINTS_JUDGED;
    const char *mark = checkpoint_list(run, &all);
    for (size_t i = 0; i < all.count; i++)
        if (lies_in_own_folder(run, root, all.items[i]) && was_saved_by(run, named, all.items[i]))
            strvec_add(&own, all.items[i]);
    if (!own.count)
        return all.count ? CHECKPOINTS_ELSEWHERE : CHECKPOINTS_UNKNOWN;
    keep_newest_of_each(run, &own, mark, has_completed, &kept);
    AUTO_FREE char *to_resume_from = checkpoint_newest(run, 2);
    if (to_resume_from && strvec_has(&own, to_resume_from))
        strvec_add(&kept, to_resume_from);
    tree_walk(root, add_pointed_to, &targets);
    for (size_t i = 0; i < own.count; i++) {
        AUTO_FREE char *real = path_join(root, path_below(run->folder, own.items[i]));
        if (!touches_any(&kept, own.items[i]) && !holds_any(&targets, real) &&
            !touches_any(old, own.items[i]))
            strvec_add(old, own.items[i]);
    }
    return CHECKPOINTS_JUDGED;
}
