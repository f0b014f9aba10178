#include "core/command.h"

#include <string.h>

#include "base/text.h"
#include "core/forms.h"
#include "core/framework.h"
#include "core/hydra.h"
#include "core/script.h"
#include "core/shell_outline.h"
#include "core/template.h"
#include "core/wandb_config.h"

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

/* The form of the parameters that have none of their own. */
static const char *usual_form(const json_t *settings)
{
    const char *chosen = form_named(spec_pass_as(settings), EVERY_OTHER);
    const char *name;
    json_t *items;

    if (chosen)
        return chosen;
    json_object_foreach (spec_params(settings), name, items)
        if (hydra_alone_allows(name) && !is_inherited(settings, name) &&
            !form_named(spec_pass_as(settings), name))
            return "hydra";
    json_object_foreach (spec_per_host(settings), name, items)
        if (passing_of(items) == PASS_HYDRA)
            return "hydra";
    return "none";
}

enum passing passing_of(const json_t *settings)
{
    const char *form = usual_form(settings);

    return text_equal(form, "none")    ? PASS_NOT
           : text_equal(form, "hydra") ? PASS_HYDRA
                                       : PASS_OTHER;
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

/* NULL if it is not passed. */
static const char *form_for(const json_t *settings, const char *usual, const char *name)
{
    const char *own = form_named(spec_pass_as(settings), name);

    if (text_equal(own ?: usual, "none") || (!own && is_inherited(settings, name)) ||
        strchr(name, ':') || names_needed_folder(settings, name) || is_array_parameter(name))
        return NULL;
    if (own || text_equal(usual, "wandb") ||
        (text_equal(usual, "hydra") && hydra_alone_allows(name)))
        return own ?: usual;
    return command_places(settings, name) ? NULL : usual;
}

bool command_goes_without(const json_t *settings, const char *name)
{
    return is_inherited(settings, name) &&
           (passing_of(settings) != PASS_NOT || !is_identifier(name)) &&
           !command_places(settings, name) && !command_form(settings, name);
}

const char *command_form(const json_t *settings, const char *name)
{
    return form_for(settings, usual_form(settings), name);
}

json_t *command_wandb_config(const json_t *settings, const json_t *params)
{
    const char *usual = spec_pass_as(settings) ? usual_form(settings) : "none";
    json_t *config = text_equal(usual, "wandb") || spec_wandb(settings) ? json_object() : NULL;
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)params, name, value) {
        if (!json_is_string(value) || !text_equal(form_for(settings, usual, name), "wandb"))
            continue;
        config = config ?: json_object();
        wandb_config_add(config, spec_wandb(settings), name, json_string_value(value));
    }
    return config;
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
        form_add_words(words, "hydra", HYDRA_FOLDER_KEY, path);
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
            form_add_words(words, "hydra", name, checkpoint);
        else
            strvec_add_owned(words, template_fill(word, blanks));
    }
}

void command_fill(const struct strvec *words, const json_t *params, struct strvec *filled)
{
    size_t script = shell_call_find(words, NULL);

    for (size_t i = 0; i < words->count; i++)
        strvec_add_owned(filled, (script && i == script ? template_fill_script
                                                        : template_fill)(words->items[i], params));
}

/* Adds the words of `run` or of `args`. Between them they may call a shell, whose text differs. */
static void add_filled(struct strvec *words, const json_t *settings, const char *key,
                       const json_t *params, const struct command_extras *extras)
{
    const json_t *list = json_object_get(settings, key);
    AUTO_STRVEC all = {0};

    if (!json_array_size(list))
        return;
    json_add_to_strvec(spec_run(settings), &all);
    size_t first = text_equal(key, KEY(run)) ? 0 : all.count;
    json_add_to_strvec(spec_args(settings), &all);
    size_t script = shell_call_find(&all, NULL);
    AUTO_JSON *config = command_wandb_config(settings, params);
    for (size_t i = first; i < first + json_array_size(list); i++) {
        bool is_script = script && i == script;
        AUTO_FREE char *word =
            (is_script ? template_fill_script : template_fill)(all.items[i], params);
        /* What has been filled in is data, and no macro. */
        if (config && text_equal(word, all.items[i]))
            wandb_add_words(words, word, config, extras->parameter_file, extras->env);
        else
            strvec_add(words, word);
    }
}

/* Everything that follows the command as it was written. */
static void list_added(struct strvec *words, const json_t *settings, const json_t *params,
                       const struct command_extras *extras)
{
    const char *usual = usual_form(settings);
    const char *name;
    json_t *value;

    add_filled(words, settings, "args", params, extras);
    /* As declared, whichever were drawn: a form may go by position. */
    AUTO_JSON *in_order = json_copy(spec_params(settings)) ?: json_object();
    json_object_update(in_order, (json_t *)params);
    json_object_foreach (in_order, name, value) {
        const char *form = json_is_string(value) ? form_for(settings, usual, name) : NULL;
        const char *text = json_string_value(value);
        /* Such a value is refused, unless it came late. Then the program is to complain of it. */
        if (form && !form_add_words(words, form, name, text))
            form_add_words(words, "--{name}={value}", name, text);
    }
    if (text_equal(usual, "hydra"))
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

    add_filled(&own, settings, "run", params, extras);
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
        /* A value of $@ is data. Only macros change the number of words. */
        const char *written =
            own.count == json_array_size(run) ? json_text_at(run, i) : own.items[i];
        if (may_place && text_equal(written, "$@")) {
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
