#include "snapshot/named.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "core/spec.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/path.h"

#define SEPARATORS " \t\r\n\"'`();,=<>|&[]"

enum {
    LONGEST_PATH = 1024
};

/* A word that each run fills in differently. */
struct open_word {
    char *text;
    bool is_written;
};

struct search {
    const char *project;
    const char *subfolder;
    json_t *read; /* Sets of words. */
    json_t *written;
    struct open_word *open;
    size_t open_count;
    bool next_is_written;
    bool is_thorough; /* For named_inputs_find. */
    struct strvec env;
};

char *path_from(const char *folder, const char *path)
{
    AUTO_FREE char *joined = path_join(folder, path);
    AUTO_STRVEC parts = {0};
    AUTO_STRVEC kept = {0};

    strvec_split(&parts, joined, '/');
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        if (text_equal(part, "..") && kept.count && !text_equal(kept.items[kept.count - 1], ".."))
            strvec_remove(&kept, kept.count - 1);
        else if (*part && !text_equal(part, "."))
            strvec_add(&kept, part);
    }
    return strvec_join(&kept, "/");
}

size_t path_climb(const char *path)
{
    size_t count = 0;

    while ((path = path_below("..", path)))
        count++;
    return count;
}

void text_add_path_words(const char *text, struct strvec *words)
{
    while (*(text += strspn(text, SEPARATORS ":"))) {
        size_t length = strcspn(text, SEPARATORS ":");
        bool quoted = words->count && strchr("\"'", text[-1]) && text[length] == ' ';
        const char *close = quoted ? strchr(text, text[-1]) : NULL;
        if (close)
            strvec_add_owned(words, xstrndup(text, (size_t)(close - text)));
        strvec_add_owned(words, xstrndup(text, length));
        text += length;
    }
}

static bool has_any(const struct strvec *words, const char *const *wanted)
{
    for (; *wanted; wanted++)
        if (strvec_has(words, *wanted))
            return true;
    return false;
}

/* --output-dir, trainer.ckpt_dir or -o; but not --load-ckpt-dir. */
static bool names_a_destination(const char *key)
{
    AUTO_FREE char *spaced = xstrdup(key);
    AUTO_STRVEC parts = {0};

    for (char *c = spaced; *c; c++)
        *c = isalpha((unsigned char)*c) ? (char)tolower((unsigned char)*c) : ' ';
    strvec_split(&parts, spaced, ' ');
    if (has_any(&parts, WORDS("load", "resume", "init", "from", "input", "pretrained")))
        return false;
    return has_any(&parts, WORDS("o", "out", "output", "outdir", "outfile", "save", "log", "logdir",
                                 "logging", "dest", "dst", "dump", "write", "export", "workdir")) ||
           (strvec_has(&parts, "dir") &&
            has_any(&parts, WORDS("ckpt", "checkpoint", "work", "run", "exp", "root", "results")));
}

static void add_word(struct search *search, const char *word, bool is_written)
{
    if (*word && *word != '-' && strlen(word) < LONGEST_PATH)
        json_object_set_nocheck(is_written ? search->written : search->read, word, json_true());
}

static void add_token(struct search *search, const char *word, bool is_written)
{
    AUTO_STRVEC listed = {0};

    if (strpbrk(word, "{$")) {
        *APPEND(search->open, search->open_count) = (struct open_word){xstrdup(word), is_written};
        return;
    }
    add_word(search, word, is_written);
    if (strchr(word, ':'))
        strvec_split(&listed, word, ':');
    for (size_t i = 0; i < listed.count; i++)
        add_word(search, listed.items[i], is_written);
}

/* One argument, or a whole script: an argument may be a script too. */
static void add_text(struct search *search, const char *text)
{
    const char *start = text;

    if (strchr(text, ' '))
        add_token(search, text, search->next_is_written);
    for (;;) {
        size_t gap = strspn(text, SEPARATORS);
        search->next_is_written = search->next_is_written || memchr(text, '>', gap);
        if (!*(text += gap))
            return;
        AUTO_FREE char *word = xstrndup(text, strcspn(text, SEPARATORS));
        const char *after = text + strlen(word);
        const char *close = *after == ' ' && text > start && strchr("\"'=", text[-1])
                                ? strchrnul(text, text[-1])
                                : NULL;
        AUTO_FREE char *spaced = close ? xstrndup(text, (size_t)(close - text)) : NULL;
        if (spaced)
            add_token(search, spaced, search->next_is_written);
        add_token(search, word, search->next_is_written);
        search->next_is_written =
            *word == '-' || *after == '=' ? names_a_destination(word) : text_equal(word, "tee");
        text = after;
    }
}

static void add_value(struct search *search, const json_t *value)
{
    if (json_is_string(value))
        add_text(search, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        add_value(search, json_array_get(value, i));
}

static void forget_open_words(struct search *search)
{
    while (search->open_count)
        string_replace(&search->open[--search->open_count].text, NULL);
}

static void read_surroundings(struct search *search, const json_t *settings)
{
    add_value(search, spec_preflight(settings));
    add_value(search, spec_teardown(settings));
    search->next_is_written = false;
    add_value(search, json_object_get(spec_container(settings), "image"));
}

static void read_variables(struct search *search, const json_t *settings)
{
    const char *name;
    json_t *value;

    env_inherit(&search->env);
    json_object_foreach (spec_env(settings), name, value) {
        AUTO_FREE char *text =
            template_expand(json_string_value(value) ?: "", NULL, &search->env, NULL);
        env_set(&search->env, name, text);
    }
}

/* True if the runs must be looked at one by one. A sweep over numbers seldom needs that. */
static bool read_settings(struct search *search, const json_t *settings)
{
    bool varies = false;
    const char *name;
    json_t *value;

    forget_open_words(search);
    strvec_free(&search->env);
    for (const char *const *key = WORDS(KEY(worker_setup), KEY(setup), KEY(run), KEY(args)); *key;
         key++)
        add_value(search, json_object_get(settings, *key));
    if (search->is_thorough)
        read_surroundings(search, settings);
    for (const char *const *key = WORDS(KEY(env), KEY(params)); *key; key++) {
        json_object_foreach (json_object_get(settings, *key), name, value) {
            for (size_t i = 0; i < MAX(json_array_size(value), 1); i++) {
                const char *text =
                    json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
                if (text)
                    add_token(search, text, names_a_destination(name));
            }
        }
    }
    search->next_is_written = false;
    if (search->is_thorough && search->open_count)
        read_variables(search, settings);
    for (size_t i = 0; i < search->open_count; i++)
        varies = varies || search->open[i].is_written || strpbrk(search->open[i].text, "/.");
    return varies;
}

static void fill_open_words(struct search *search, const json_t *params)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)params, name, value)
        env_set(&search->env, name, json_string_value(value));
    for (size_t i = 0; i < search->open_count; i++) {
        AUTO_FREE char *unset = NULL;
        AUTO_FREE char *word = template_expand(search->open[i].text, params, &search->env, &unset);
        if (!unset)
            add_word(search, word, search->open[i].is_written);
    }
}

static void search_block(struct search *search, const struct plan *plan,
                         const struct run_block *block)
{
    for (long first = block->first; first < block->first + block->count; first += block->points) {
        AUTO_JSON *settings = plan_run_settings(plan, first);
        bool varies = spec_snapshot(settings) && read_settings(search, settings);
        long count = varies ? block->points : search->is_thorough && search->open_count;
        for (long index = first; index < first + count; index++) {
            AUTO_JSON *params = plan_example_params(plan, index);
            fill_open_words(search, params);
        }
    }
}

static void search_end(struct search *search)
{
    forget_open_words(search);
    free_pointee((void *)&search->open);
    strvec_free(&search->env);
}

void named_inputs_find(struct strvec *words, const struct plan *plan, long index)
{
    AUTO_JSON *read = json_object();
    AUTO_JSON *written = json_object();
    struct search search = {.read = read, .written = written, .is_thorough = true};
    const char *word;
    json_t *unused;

    for (size_t i = 0; !index && i < plan->table.block_count; i++)
        search_block(&search, plan, &plan->table.blocks[i]);
    if (index) {
        AUTO_JSON *settings = plan_run_settings(plan, index);
        json_object_set_new(settings, KEY(params), plan_run_params(plan, index));
        read_settings(&search, settings);
        fill_open_words(&search, spec_params(settings));
    }
    search_end(&search);
    json_object_foreach (read, word, unused)
        if (!json_object_get(written, word))
            strvec_add(words, word);
}

static void add_paths(const struct search *search, json_t *words, struct strvec *paths,
                      struct named_paths *named)
{
    const char *word;
    json_t *unused;

    json_object_foreach (words, word, unused) {
        AUTO_FREE char *path = strchr("/~", *word) ? NULL : path_from(search->subfolder, word);
        if (*word == '/' && path_below(search->project, word))
            strvec_add(&named->absolute, word);
        if (path && *path &&
            (paths == &named->written || !strvec_sorted_has(&named->written, path)))
            strvec_add(paths, path);
    }
    strvec_sort(paths);
}

void named_paths_find(struct named_paths *named, const struct plan *plan)
{
    AUTO_JSON *read = json_object();
    AUTO_JSON *written = json_object();
    struct search search = {.project = plan_project(plan),
                            .subfolder = plan_subfolder(plan),
                            .read = read,
                            .written = written};

    for (size_t i = 0; i < plan->table.block_count; i++)
        search_block(&search, plan, &plan->table.blocks[i]);
    search_end(&search);
    add_paths(&search, written, &named->written, named);
    add_paths(&search, read, &named->read, named);
    /* A bare star is more often a product than every file. */
    for (size_t i = 0; i < named->read.count; i++)
        if (strpbrk(named->read.items[i], "*?") && strchr(path_name(named->read.items[i]), '.'))
            strvec_add(&named->globs, named->read.items[i]);
}

void named_paths_free(struct named_paths *named)
{
    strvec_free(&named->read);
    strvec_free(&named->written);
    strvec_free(&named->globs);
    strvec_free(&named->absolute);
}

bool named_is_read(const struct named_paths *named, const char *path)
{
    for (size_t i = 0; i < named->globs.count; i++)
        if (fnmatch(named->globs.items[i], path, FNM_PATHNAME) == 0)
            return !strvec_sorted_has(&named->written, path);
    return strvec_sorted_has(&named->read, path);
}

static bool has_prefixed(const struct strvec *sorted, const char *prefix)
{
    size_t low = 0;

    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(sorted->items[middle], prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->count && text_after(sorted->items[low], prefix);
}

bool named_leads_into(const struct named_paths *named, const char *folder)
{
    AUTO_FREE char *prefix = xformat("%s/", folder);

    return has_prefixed(&named->read, prefix) || has_prefixed(&named->written, prefix);
}
