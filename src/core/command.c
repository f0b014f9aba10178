#include "core/command.h"

#include <string.h>

#include "base/text.h"
#include "core/framework.h"
#include "core/hydra.h"
#include "core/script.h"
#include "core/shell_outline.h"
#include "core/template.h"

#define HYDRA_FOLDER_KEY "hydra.run.dir"

bool places_arguments(const char *script)
{
    return text_contains_any(script, WORDS("$@", "${@", "$*", "${*"));
}

/* Before trailing comments, which would swallow the arguments. */
static int end_of_last_command(const char *script)
{
    AUTO_OUTLINE outline = shell_outline_read(script);
    const struct shell_statement *last = shell_outline_last(&outline);

    return (int)(last ? last->end : strlen(script));
}

static bool script_expands(const char *script, const char *variable)
{
    AUTO_OUTLINE outline = shell_outline_read(strstr(script, variable) ? script : "");

    for (const char *at = script; outline.count && (at = strchr(at, '$')); at++)
        if (outline.quoting[at - script] == EXPANDED && starts_variable(at, variable))
            return true;
    return false;
}

/* It belongs to an earlier stage, whose program is another. */
static bool is_inherited(const json_t *settings, const char *name)
{
    return json_has_text(spec_inherited(settings), name) ||
           json_has_text(spec_follows_best(settings), name);
}

bool names_needed_folder(const json_t *settings, const char *name)
{
    return text_ends_with(name, ".dir") && !json_object_get(spec_params(settings), name);
}

enum passing passing_of(const json_t *settings)
{
    const char *chosen = spec_pass_as(settings);
    const char *name;
    json_t *items;

    if (chosen)
        return text_equal(chosen, "hydra") ? PASS_HYDRA : PASS_FLAGS;
    json_object_foreach (spec_params(settings), name, items)
        if (hydra_alone_allows(name) && !is_inherited(settings, name))
            return PASS_HYDRA;
    json_object_foreach (spec_per_host(settings), name, items)
        if (passing_of(items) == PASS_HYDRA)
            return PASS_HYDRA;
    return PASS_NOT;
}

static bool any_word(const json_t *settings, bool (*holds)(const char *, const char *),
                     const char *sought)
{
    for (const char *const *key = WORDS(KEY(run), KEY(args)); *key; key++) {
        const json_t *list = json_object_get(settings, *key);
        for (size_t i = 0; i < json_array_size(list); i++)
            if (holds(json_text_at(list, i), sought))
                return true;
    }
    return false;
}

bool command_places(const json_t *settings, const char *name)
{
    const char *script = spec_run_text(settings);

    return any_word(settings, template_places, name) || (script && script_expands(script, name));
}

static bool is_appended(const json_t *settings, enum passing passing, const char *name)
{
    if (passing == PASS_NOT || is_inherited(settings, name) || strchr(name, ':') ||
        names_needed_folder(settings, name) || is_array_parameter(name))
        return false;
    return (passing == PASS_HYDRA && hydra_alone_allows(name)) || !command_places(settings, name);
}

bool command_goes_without(const json_t *settings, const char *name)
{
    return is_inherited(settings, name) &&
           (passing_of(settings) != PASS_NOT || !is_identifier(name)) &&
           !command_places(settings, name);
}

bool command_appends(const json_t *settings, const char *name)
{
    return is_appended(settings, passing_of(settings), name);
}

static void add_override(struct strvec *words, const char *name, const char *value)
{
    AUTO_FREE char *safe = hydra_one_value(value);

    strvec_format(words, *name == '~' && !*value ? "%s%s" : "%s=%s", name, safe);
}

static bool contains(const char *text, const char *part)
{
    return strstr(text, part);
}

/* Hydra's own choice has the time of day in it, so a later attempt would find nothing there. */
static void pin_hydra_folder(struct strvec *words, const json_t *settings, const char *folder)
{
    AUTO_FREE char *path = xformat("%s/hydra-run", folder ? folder : "${oc.env:STINT_RUN_DIR}");
    bool is_given = contains(spec_run_text(settings) ?: "", HYDRA_FOLDER_KEY "=") ||
                    any_word(settings, contains, HYDRA_FOLDER_KEY "=");

    for (size_t i = 0; i < words->count; i++)
        is_given = is_given || contains(words->items[i], HYDRA_FOLDER_KEY "=");
    if (!is_given)
        add_override(words, HYDRA_FOLDER_KEY, path);
}

static void add_resume_words(struct strvec *words, const json_t *settings, const json_t *params,
                             const struct command_extras *extras)
{
    const char *checkpoint = extras->checkpoint;
    const struct framework *framework = extras->hook_resumes ? NULL : framework_of(settings);
    const json_t *list = spec_resume_args(settings);
    bool to_hydra = passing_of(settings) == PASS_HYDRA;
    AUTO_JSON *blanks = json_object();

    if (!list && framework && framework->resume_option && !to_hydra)
        strvec_add_all(words, WORDS(framework->resume_option, checkpoint));
    json_object_update(blanks, (json_t *)params);
    json_set_text(blanks, "checkpoint", checkpoint);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *word = json_text_at(list, i);
        AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
        /* Lightning's names, such as epoch=1-step=9.ckpt, are more than Hydra takes unquoted. */
        if (to_hydra && hydra_is_name(name) && text_equal(word + strlen(name), "={checkpoint}"))
            add_override(words, name, checkpoint);
        else
            strvec_add_owned(words, template_fill(word, blanks));
    }
}

/* Adds the words of `run` or of `args`. Between them they may call a shell, whose text differs. */
static void add_filled(struct strvec *words, const json_t *settings, const char *key,
                       const json_t *params)
{
    const json_t *list = json_object_get(settings, key);
    AUTO_STRVEC all = {0};

    if (!json_array_size(list))
        return;
    json_add_to_strvec(spec_run(settings), &all);
    size_t first = text_equal(key, KEY(run)) ? 0 : all.count;
    json_add_to_strvec(spec_args(settings), &all);
    size_t script = shell_call_find(&all, NULL);
    for (size_t i = first; i < first + json_array_size(list); i++)
        strvec_add_owned(words, (script && i == script ? template_fill_script
                                                       : template_fill)(all.items[i], params));
}

/* argparse would take a value such as -1e-3 for an option. */
static void add_flag(struct strvec *words, const char *name, const char *value)
{
    if (*value == '-') {
        strvec_format(words, "--%s=%s", name, value);
    } else if (!text_equal(value, "null")) {
        strvec_format(words, "--%s", name);
        strvec_add(words, value);
    }
}

/* Everything that follows the command as it was written. */
static void list_added(struct strvec *words, const json_t *settings, const json_t *params,
                       const struct command_extras *extras)
{
    enum passing passing = passing_of(settings);
    const char *name;
    json_t *value;

    add_filled(words, settings, "args", params);
    json_object_foreach ((json_t *)params, name, value) {
        if (!json_is_string(value) || !is_appended(settings, passing, name))
            continue;
        (passing == PASS_FLAGS ? add_flag : add_override)(words, name, json_string_value(value));
    }
    if (passing == PASS_HYDRA)
        pin_hydra_folder(words, settings, extras->folder);
    if (extras->checkpoint)
        add_resume_words(words, settings, params, extras);
}

void attempt_command_words(const json_t *settings, const json_t *params,
                           const struct command_extras *extras, struct strvec *words)
{
    const json_t *run = spec_run(settings);
    const char *script = json_string_value(run);
    /* A task's list may place them too. A bare command has no `args`, and keeps a literal $@. */
    bool may_place = spec_args(settings);
    AUTO_STRVEC added = {0};
    AUTO_STRVEC own = {0};

    add_filled(&own, settings, "run", params);
    list_added(&added, settings, params, extras);
    if (script) {
        strvec_add_all(words, WORDS("bash", "-c"));
        int end = added.count && !places_arguments(script) ? end_of_last_command(script) : 0;
        if (end)
            strvec_format(words, "%.*s \"$@\"%s", end, script, script + end);
        else
            strvec_add(words, script);
        strvec_add(words, "bash");
    }
    for (size_t i = 0; i < own.count; i++) {
        if (may_place && text_equal(json_text_at(run, i), "$@")) {
            strvec_add_all(words, strvec_words(&added));
            strvec_free(&added);
            may_place = false;
        } else {
            strvec_add(words, own.items[i]);
        }
    }
    strvec_add_all(words, strvec_words(&added));
}

void run_command_words(const json_t *settings, const json_t *params, struct strvec *words)
{
    attempt_command_words(settings, params, &(struct command_extras){0}, words);
}

char *run_command_text(const json_t *settings, const json_t *params)
{
    const char *script = spec_run_text(settings);
    AUTO_STRVEC words = {0};

    if (!script) {
        run_command_words(settings, params, &words);
        return shell_join(strvec_words(&words));
    }
    list_added(&words, settings, params, &(struct command_extras){0});
    AUTO_FREE char *extra = shell_join(strvec_words(&words));
    if (!*extra)
        return text_trim(xstrdup(script));
    if (places_arguments(script))
        return text_trim(xformat("set -- %s; %s", extra, script));
    int end = end_of_last_command(script);
    return text_trim(xformat("%.*s %s%s", end, script, extra, script + end));
}
