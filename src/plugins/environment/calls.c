#include "plugins/environment/calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/script.h"
#include "core/shell_outline.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/objects.h"

enum {
    MOST_DEPTH = 4,
    MOST_JOBS = 1000,
    LONGEST_SCRIPT = 1 << 18
};

struct search {
    struct calls *calls;
    const struct stage_request *request; /* NULL to read the files as they are here. */
    struct strvec seen;
    int depth;
    bool in_file;
};

static void read_script(struct search *search, const char *script, char **folder);

static void read_nested(struct search *search, const char *script, const char *folder, bool in_file)
{
    AUTO_FREE char *own_folder = xstrdup(folder);
    bool was_in_file = search->in_file;

    search->in_file = was_in_file || in_file;
    if (++search->depth < MOST_DEPTH)
        read_script(search, script, &own_folder);
    search->depth--;
    search->in_file = was_in_file;
}

/* False for a file that is not a small one of the project's. */
static bool read_frozen(struct search *search, const char *path, struct strbuf *text)
{
    const struct stage_request *request = search->request;
    const char *inside = path_below(plan_project(request->plan), path);
    const struct item *item = inside ? manifest_find(request->code, inside) : NULL;

    if (!item || !item_has_content(item) || item->size > LONGEST_SCRIPT)
        return false;
    /* A dry run stores no snapshot. */
    if (object_read(request->store, &item->hash, text, NULL) < 0)
        file_read(path, text, NULL);
    return true;
}

/* A pipe or a device has no size. */
static bool read_live(const char *path, struct strbuf *text)
{
    off_t size = file_size(path);

    return size > 0 && size <= LONGEST_SCRIPT && file_read(path, text, NULL) == 0;
}

static void follow_file(struct search *search, const char *word, const char *folder)
{
    AUTO_FREE char *path = path_absolute(folder, word);
    AUTO_STRBUF text = {0};

    if (strvec_has(&search->seen, path) ||
        !(search->request ? read_frozen(search, path, &text) : read_live(path, &text)))
        return;
    strvec_add(&search->seen, path);
    const char *script = strbuf_text(&text);
    AUTO_FREE char *first_line = xstrndup(script, strcspn(script, "\n"));
    if (text_ends_with(path, ".sh") || (text_after(script, "#!") && strstr(first_line, "sh")))
        read_nested(search, script, folder, true);
}

static void add_call(struct search *search, const struct strvec *words, char **folder)
{
    if (!words->count || words_find(WORDS("echo", "printf"), words->items[0]) >= 0)
        return;
    if (text_equal(words->items[0], "cd") && words->count == 2 && !strchr(words->items[1], '$'))
        string_replace(folder, path_absolute(*folder, words->items[1]));
    struct call *call = APPEND(search->calls->items, search->calls->count);
    *call = (struct call){.folder = xstrdup(*folder), .in_file = search->in_file};
    strvec_add_all(&call->words, strvec_words(words));
    size_t script = shell_call_find(words, NULL);
    for (size_t i = 0; i < words->count; i++) {
        if (script && i == script)
            read_nested(search, words->items[i], *folder, false);
        else
            follow_file(search, words->items[i], *folder);
    }
}

static void read_script(struct search *search, const char *script, char **folder)
{
    AUTO_OUTLINE outline = shell_outline_read(script);

    for (size_t i = 0; i < outline.count; i++)
        add_call(search, &outline.commands[i].words, folder);
}

static void read_command(struct search *search, const json_t *command, const json_t *args,
                         const char *folder)
{
    AUTO_FREE char *own_folder = xstrdup(folder);
    AUTO_STRVEC words = {0};

    if (json_is_string(command))
        read_script(search, json_string_value(command), &own_folder);
    json_add_to_strvec(command, &words);
    json_add_to_strvec(args, &words);
    add_call(search, &words, &own_folder);
}

void calls_read(struct calls *calls, const struct stage_request *request)
{
    const json_t *settings = request->stage->settings;
    const json_t *setup = spec_setup(settings);
    AUTO_FREE char *folder = plan_submit_folder(request->plan);
    struct search search = {.calls = calls, .request = request};

    for (size_t i = 0; i < json_array_size(setup); i++)
        read_script(&search, json_text_at(setup, i), &folder);
    read_command(&search, spec_preflight(settings), NULL, folder);
    read_command(&search, spec_run(settings), spec_args(settings), folder);
    read_nested(&search, json_get_text_or(spec_script(settings), "text", ""), folder, true);
    for (size_t i = 0; i < MIN(request->plan->job_count, MOST_JOBS); i++) {
        AUTO_JSON *job = plan_job_at(request->plan, i);
        read_command(&search, spec_run(job), NULL, folder);
    }
    strvec_free(&search.seen);
}

void calls_read_here(struct calls *calls, const struct strvec *words, const char *folder)
{
    AUTO_FREE char *own_folder = xstrdup(folder);
    struct search search = {.calls = calls};

    add_call(&search, words, &own_folder);
    strvec_free(&search.seen);
}

void calls_free(struct calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        strvec_free(&calls->items[i].words);
        free(calls->items[i].folder);
    }
    free(calls->items);
}

bool describes_project(const char *path)
{
    return words_find(WORDS("pyproject.toml", "pixi.toml", "setup.py", "setup.cfg", "uv.toml",
                            ".python-version"),
                      path_name(path)) >= 0;
}

bool code_is_installable(const struct manifest *code)
{
    for (size_t i = 0; i < code->count; i++)
        if (describes_project(code->items[i].path))
            return true;
    return false;
}
