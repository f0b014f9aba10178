#include "store/checkpoint.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/framework.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pattern.h"
#include "os/publish.h"
#include "store/records.h"

enum {
    ZIP_END_BYTES = (1 << 16) + 22,
    SLOTS = 10
};

char *checkpoint_saves_file(const struct assignment *run)
{
    return path_join(run->records, RUN_SAVES);
}

bool checkpoint_is_hooked(const struct assignment *run)
{
    AUTO_FREE char *path = checkpoint_saves_file(run);

    return framework_of(run->settings) && file_exists(path);
}

/* The lines that name a checkpoint. */
static json_t *read_saves(const char *records)
{
    AUTO_FREE char *path = path_join(records, RUN_SAVES);
    AUTO_STRBUF text = {0};
    json_t *saves = json_array();

    file_read(path, &text, NULL);
    const char *cursor = strbuf_text(&text);
    for (json_t *line; (line = json_read_next(&cursor, strbuf_text(&text) + text.length));
         json_decref(line))
        if (json_get_text(line, "checkpoint"))
            json_array_append(saves, line);
    return saves;
}

int checkpoint_inherit_notes(const struct assignment *run, const char *records, struct error *err)
{
    AUTO_FREE char *path = checkpoint_saves_file(run);
    AUTO_JSON *saves = read_saves(records);
    AUTO_STRBUF kept = {0};

    for (size_t i = 0; i < json_array_size(saves); i++) {
        json_t *line = json_array_get(saves, i);
        AUTO_FREE char *attempt = xformat("old %s", json_get_text_or(line, "attempt", ""));
        json_set_text(line, "attempt", attempt);
        json_write_line(&kept, line);
    }
    return kept.length ? file_publish(path, &kept, 0644, DURABLE, err) : 0;
}

/* torch.save writes a zip file, whose directory comes last. */
static bool is_torn_zip(const char *path, off_t size)
{
    AUTO_STRBUF start = {0};
    AUTO_STRBUF end = {0};

    file_read_part(path, 0, 4, &start, NULL);
    if (!text_equal(strbuf_text(&start), "PK\3\4"))
        return false;
    file_read_part(path, MAX(size - ZIP_END_BYTES, 0), ZIP_END_BYTES, &end, NULL);
    return !memmem(strbuf_text(&end), end.length, "PK\5\6", 4);
}

static bool has_mark(const char *folder, const char *mark)
{
    AUTO_FREE char *path = path_join(folder, mark);

    return file_size(path) > 0;
}

static bool is_whole(const char *path, const char *mark)
{
    AUTO_STRVEC names = {0};
    struct stat info;

    if (file_status(path, &info) < 0 || (mark && !has_mark(path, mark)) ||
        strstr(path, ".orbax-checkpoint-tmp") || text_ends_with(path, ".tmp"))
        return false;
    if (!S_ISDIR(info.st_mode))
        return S_ISREG(info.st_mode) && info.st_size && !is_torn_zip(path, info.st_size);
    folder_list(path, &names, NULL);
    return names.count && !strvec_has(&names, "checkpoint-is-incomplete.txt");
}

static char *newest_noted(const struct assignment *run, const struct framework *framework)
{
    AUTO_JSON *saves = read_saves(run->records);

    for (size_t i = json_array_size(saves); i-- > 0;) {
        AUTO_FREE char *path =
            path_join(run->folder, json_get_text(json_array_get(saves, i), "checkpoint"));
        if (is_whole(path, framework->mark))
            return TAKE(path);
    }
    return NULL;
}

static void collect(const char *below_root, void *paths)
{
    AUTO_FREE char *path = path_join("/", below_root);

    strvec_add_owned(paths, path_normalize(path));
}

static double modified(const char *path)
{
    struct stat info;

    return stat(path, &info) < 0 ? 0
                                 : (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9;
}

static void keep_latest(const char *path, const struct stat *info, void *latest)
{
    if (!S_ISDIR(info->st_mode))
        *(double *)latest = MAX(*(double *)latest, modified(path));
}

/* The run's copy of one of the user's is an input, and no checkpoint of its own. */
static bool was_given(const struct assignment *run, const char *path)
{
    double latest = 0;

    tree_walk(path, keep_latest, &latest);
    return latest == (double)(run_folder_stamp(run->plan) - COPIES_OLDER_BY);
}

static void match_in(const struct assignment *run, const char *folder, const char *pattern,
                     struct strvec *paths)
{
    AUTO_FREE char *escaped = pattern_escape(folder);
    AUTO_FREE char *joined = path_absolute(escaped, pattern);

    pattern_match("/", joined + 1, collect, paths);
    for (size_t i = paths->count; i-- > 0;)
        if (was_given(run, paths->items[i]))
            strvec_remove(paths, i);
}

/*
 * What the `checkpoint` setting names. The values that are filled into a pattern are not patterns.
 */
static void list_named(const struct assignment *run, struct strvec *paths)
{
    const char *written = spec_checkpoint(run->settings);
    AUTO_FREE char *literal = assignment_path(run, KEY(checkpoint));
    AUTO_JSON *params = json_object();
    AUTO_STRVEC env = {0};
    const char *name;
    json_t *value;

    if (!pattern_has_wildcards(written) || file_exists(literal)) {
        strvec_add(paths, literal);
        return;
    }
    env_inherit(&env);
    assignment_export(run, &env);
    for (size_t i = 0; i < env.count; i++)
        string_replace(&env.items[i], pattern_escape(env.items[i]));
    json_object_foreach (run->params, name, value) {
        AUTO_FREE char *escaped = pattern_escape(json_string_value(value));
        json_set_text(params, name, escaped);
    }
    AUTO_FREE char *pattern = template_expand(written, params, &env, NULL);
    match_in(run, run->cwd, pattern, paths);
    strvec_sort(paths);
}

/*
 * Whether the names differ in one whole number alone, which is higher in `later`. That outranks
 * the times, which a copy changes. Low numbers may be slots that the program takes in turn.
 */
static bool counts_higher(const char *later, const char *earlier)
{
    size_t same = 0;
    long high;
    long low;

    while (later[same] && later[same] == earlier[same])
        same++;
    while (same && isdigit((unsigned char)later[same - 1]))
        same--;
    if (same > 1 && later[same - 1] == '.' && isdigit((unsigned char)later[same - 2]))
        return false;
    later += same;
    earlier += same;
    return number_scan(&later, &high) && number_scan(&earlier, &low) && high > low &&
           high >= SLOTS && text_equal(later, earlier);
}

static char *newest_among(const struct strvec *paths, const char *mark, double not_before)
{
    AUTO_STRVEC whole = {0};
    const char *newest = NULL;

    /* With no framework named, a mark that one of them has is expected of all. */
    for (const struct framework *framework = frameworks; !mark && framework->name; framework++)
        for (size_t i = 0; framework->mark && i < paths->count; i++)
            if (has_mark(paths->items[i], framework->mark))
                mark = framework->mark;
    for (size_t i = 0; i < paths->count; i++)
        if (is_whole(paths->items[i], mark) && modified(paths->items[i]) >= not_before)
            strvec_add(&whole, paths->items[i]);
    for (size_t i = 0; i < whole.count; i++)
        if (!newest || modified(whole.items[i]) >= modified(newest))
            newest = whole.items[i];
    for (size_t i = 0; i < whole.count; i++)
        if (counts_higher(whole.items[i], newest))
            newest = whole.items[i];
    return xstrdup(newest);
}

/* The framework's pattern is wide, so it must not find an input, or the work of another run. */
static char *newest_by_default(const struct assignment *run, const struct framework *framework)
{
    AUTO_STRVEC paths = {0};

    if (checkpoint_is_hooked(run) || (!run->frozen && run->plan->run_count > 1))
        return NULL;
    match_in(run, run->cwd, framework->checkpoint, &paths);
    return newest_among(&paths, framework->mark,
                        run->frozen ? 0 : json_get_double(run->plan->head, "time"));
}

char *checkpoint_newest(const struct assignment *run, long attempt)
{
    const struct framework *framework = framework_of(run->settings);
    char *noted = framework ? newest_noted(run, framework) : NULL;
    AUTO_STRVEC paths = {0};

    if (noted)
        return noted;
    if (!spec_checkpoint(run->settings))
        return framework && (attempt > 1 || plan_continued(run->plan, run->index))
                   ? newest_by_default(run, framework)
                   : NULL;
    list_named(run, &paths);
    /* It may name the folder that holds them. */
    if (framework && paths.count == 1 && file_is_folder(paths.items[0])) {
        AUTO_STRVEC inside = {0};
        match_in(run, paths.items[0], framework->checkpoint, &inside);
        char *found = newest_among(&inside, framework->mark, 0);
        if (found || !(framework->mark || text_ends_with(paths.items[0], ".ckpt")))
            return found;
    }
    return newest_among(&paths, framework ? framework->mark : NULL, 0);
}

char *checkpoint_newest_among(const struct strvec *paths, const char *mark)
{
    return newest_among(paths, mark, 0);
}

const char *checkpoint_list(const struct assignment *run, struct strvec *paths)
{
    const struct framework *framework = framework_of(run->settings);
    const char *written = spec_checkpoint(run->settings);
    AUTO_STRVEC named = {0};

    if (written)
        list_named(run, &named);
    else
        strvec_add(&named, run->cwd);
    if (written && pattern_has_wildcards(written)) {
        strvec_add_all(paths, strvec_words(&named));
    } else if (file_is_folder(named.items[0])) {
        if (framework)
            match_in(run, named.items[0], framework->steps ?: framework->checkpoint, paths);
    } else if (file_exists(named.items[0])) {
        strvec_add(paths, named.items[0]);
    }
    strvec_sort(paths);
    return framework && !framework->steps ? framework->mark : NULL;
}

double checkpoint_saved_at(const struct assignment *run, long attempt)
{
    AUTO_FREE char *newest = checkpoint_newest(run, attempt + 1);
    AUTO_FREE char *real = newest ? realpath(newest, NULL) : NULL;
    double latest = 0;

    if (real)
        tree_walk(real, keep_latest, &latest);
    return latest;
}

/* A folder's own time changes with every temporary file, so only what it holds counts. */
static void add_stamp(const char *path, const struct stat *info, void *text)
{
    struct stat fresh;

    /* A rank on another node may have written it. */
    if (S_ISREG(info->st_mode) && file_status(path, &fresh) == 0)
        info = &fresh;
    if (!S_ISDIR(info->st_mode))
        strbuf_format(text, "%s %ld %ld.%ld\n", path, (long)info->st_size, info->st_mtim.tv_sec,
                      info->st_mtim.tv_nsec);
}

struct hash checkpoint_stamp(const struct assignment *run)
{
    const struct framework *framework = framework_of(run->settings);
    AUTO_FREE char *noted = framework ? newest_noted(run, framework) : NULL;
    AUTO_STRVEC paths = {0};
    AUTO_STRBUF text = {0};

    if (spec_checkpoint(run->settings))
        list_named(run, &paths);
    else if (!noted)
        return (struct hash){0};
    if (noted)
        strvec_add(&paths, noted);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *real = file_exists(paths.items[i]) ? realpath(paths.items[i], NULL) : NULL;
        if (real)
            tree_walk(real, add_stamp, &text);
    }
    return hash_text(strbuf_text(&text));
}
