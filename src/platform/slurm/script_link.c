#include "platform/slurm/script_link.h"

#include "base/text.h"
#include "core/script.h"
#include "os/file.h"
#include "platform/slurm/sbatch_options.h"

#define THIS_CALL "the script's own sbatch"

static void add_option(struct directives *list, const struct strvec *words, const char *where)
{
    sbatch_read_option(list, strvec_words(words), where, NULL);
}

static void add_first_options(struct directives *list, const json_t *script)
{
    const char *name;
    json_t *words;

    json_object_foreach (json_object_get(script, "flags"), name, words) {
        AUTO_STRVEC option = {0};
        json_add_to_strvec(words, &option);
        if (words_find(WORDS("hold", "begin", "dependency", "chdir"), name) < 0)
            add_option(list, &option, "the first submission");
    }
}

/* A header that has not changed must not win back what a flag or a profile took from it. */
static json_t *changes(const json_t *first, const struct layer *task)
{
    const json_t *header = json_object_get(spec_script(first), "header");
    json_t *changed = json_object();
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)header, key, value)
        if (!json_object_get(task->values, key))
            json_object_set(changed, key, json_null());
    json_object_foreach (task->values, key, value)
        if (text_equal(json_get_text(task->places, key), THIS_CALL) ||
            !json_equal(value, json_object_get(header, key) ?: json_object_get(first, key)))
            json_object_set(changed, key, value);
    return changed;
}

json_t *script_link_settings(const struct stage *stage, const struct script_call *call,
                             const char *cwd)
{
    const json_t *first = json_object_get(stage->layers, "task");
    AUTO_DIRECTIVES options = {0};
    AUTO_LAYER task = {0};
    AUTO_STRBUF text = {0};
    AUTO_STRVEC notes = {0};

    add_first_options(&options, spec_script(first));
    for (size_t i = 0; i < call->options->count; i++)
        add_option(&options, &call->options->items[i].words, THIS_CALL);
    if (file_read_part(call->path, 0, SCRIPT_MAX_BYTES, &text, NULL) < 0 ||
        script_parse(&task, platform_of(stage->settings), call->path, cwd, &text, &options, &notes,
                     NULL) < 0)
        return NULL;
    json_t *script = spec_script(task.values);
    /* A relative --chdir may already have been followed. */
    if (!file_is_folder(json_get_text(script, "chdir")))
        json_set_text(script, "chdir", cwd);
    json_set_text(script, "submit_dir", cwd);
    json_t *changed = changes(first, &task);
    json_object_set(changed, KEY(script), script);
    json_object_set_new(changed, KEY(args), json_words(call->arguments));
    json_object_update(changed, (json_t *)call->settings);
    return changed;
}
