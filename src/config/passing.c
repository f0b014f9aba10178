#include "config/passing.h"

#include <string.h>

#include "base/text.h"
#include "core/command.h"
#include "core/forms.h"
#include "core/framework.h"
#include "core/hydra.h"
#include "core/script.h"
#include "core/search.h"
#include "core/shell_outline.h"
#include "core/space.h"
#include "core/sweep.h"
#include "core/template.h"
#include "os/file.h"
#include "os/path.h"

enum {
    MOST_SOURCE_BYTES = 1 << 20,
    LONGEST_NAME = 200
};

static const char *place_of(const json_t *places, const char *name)
{
    AUTO_FREE char *key = xformat("params.%s", name);

    return json_get_text_or(places, key, KEY(params));
}

static int check_name(const json_t *settings, const char *name, const char *place,
                      struct error *err)
{
    enum passing passing = passing_of(settings);
    const char *form = command_form(settings, name);

    if (strpbrk(name, "+~/@") && words_find(WORDS("flags", "switch", "words"), form ?: "") >= 0)
        return error_usage(err, "%s: '%s' is Hydra's way to write a name, but pass_as is %s", place,
                           name, form);
    if (passing == PASS_NOT && !form && !is_identifier(name) && !hydra_alone_allows(name) &&
        !spec_inherited(settings))
        return error_usage(err,
                           "%s: '%s' cannot name a parameter; use letters, digits and _, or set "
                           "pass_as to flags or hydra",
                           place, name);
    return 0;
}

static int check_values(const json_t *settings, const char *name, const json_t *items,
                        const char *place, struct error *err)
{
    const char *form = command_form(settings, name);
    bool is_switch = text_equal(form, "switch");

    /* Of a range, the first three are enough. */
    long count = MIN(sweep_value_count(items), (long)json_array_size(items) + 2);
    for (long i = 0; (is_switch || text_equal(form, "words")) && i < count; i++) {
        AUTO_FREE char *value = sweep_value_at(items, i);
        AUTO_STRVEC words = {0};
        if (!form_add_words(&words, form, name, value))
            return error_usage(err, "%s: '%s' is passed as %s, so it takes %s, not '%s'", place,
                               name, is_switch ? "a switch" : "words",
                               is_switch ? "true or false" : "a list such as [1,2]", value);
    }
    return 0;
}

static bool adds_words(const json_t *settings)
{
    const json_t *pass_as = spec_pass_as(settings);
    bool adds =
        passing_of(settings) != PASS_NOT && !text_equal(form_named(pass_as, EVERY_OTHER), "wandb");
    const char *name;
    json_t *form;

    json_object_foreach ((json_t *)pass_as, name, form)
        adds = adds || words_find(WORDS("none", "wandb"), json_string_value(form)) < 0;
    return adds || json_array_size(spec_resume_args(settings));
}

/* As in `python train.py | tee log`, where tee would take them for the names of more files. */
static bool ends_with_another_command(const char *script)
{
    const char *const *trainers = WORDS("python", ".py", "torchrun", "uv run", "pixi run");
    AUTO_OUTLINE outline = shell_outline_read(script);
    const struct shell_statement *last = shell_outline_last(&outline);

    return last && !places_arguments(script) &&
           (!last->ends_simply || (text_contains_any(script, trainers) &&
                                   !text_contains_any(script + last->last_start, trainers)));
}

/*
 * `sh -c SCRIPT` takes the next word as its own name, and drops the rest unless it asks for them.
 */
static bool is_deaf_shell(const json_t *command)
{
    AUTO_STRVEC words = {0};

    json_add_to_strvec(command, &words);
    size_t at = shell_call_find(&words, NULL);
    return at && (at + 1 == words.count ||
                  !(places_arguments(words.items[at]) || strstr(words.items[at], "$1")));
}

/* The parameter that {name} is, or is one slip away from. Lightning has {epoch} and {step}. */
static const char *meant_by(const char *name, const json_t *params)
{
    const char *key;
    json_t *items;

    if (json_object_get(params, name))
        return name;
    if (!*name || strpbrk(name, "\"': ") ||
        words_find(WORDS("epoch", "step", "name", "id"), name) >= 0)
        return NULL;
    json_object_foreach ((json_t *)params, key, items)
        if (edit_distance(name, key) <= (strlen(name) > 1 && strlen(key) > 1))
            return key;
    return NULL;
}

/* Braces that would reach the program as text, where a value was meant. */
static int check_braces(const json_t *value, bool is_script, const json_t *params,
                        struct error *err)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    const char *key;
    json_t *member;
    size_t i;

    json_object_foreach ((json_t *)value, key, member)
        if (check_braces(member, false, params, err) < 0)
            return -1;
    json_array_foreach (value, i, member)
        if (check_braces(member, false, params, err) < 0)
            return -1;
    if (text_contains_any(text,
                          WORDS("(f\"", "(f'", "(f\\\"", " f\"", " f'", "=f\"", "=f'", ".format(")))
        return 0;
    for (const char *at = text; (at = strchr(at, '{')); at++) {
        size_t length = strcspn(at + 1, "{}");
        AUTO_FREE char *name =
            xstrndup(at + 1, length < LONGEST_NAME && at[length + 1] == '}' ? length : 0);
        const char *meant = at > text && at[-1] == '$' ? NULL : meant_by(name, params);
        if (meant && is_script)
            return error_usage(err,
                               "{%s} is not replaced in a string that bash reads; write \"$%s\"",
                               name, meant);
        if (meant && !text_equal(meant, name))
            return error_usage(err,
                               "{%s} names no parameter; did you mean {%s}? If the program is to "
                               "get the braces, add the parameter '%s={%s}'",
                               name, meant, name, name);
    }
    return 0;
}

static int check_templates(const json_t *settings, const json_t *places, struct error *err)
{
    AUTO_JSON *params = json_copy(spec_params(settings));

    if (!json_object_size(params))
        return 0;
    json_object_set(params, "checkpoint", spec_resume_args(settings));
    for (const char *const *key =
             WORDS(KEY(run), KEY(args), KEY(resume_args), KEY(preflight), KEY(notify), KEY(env),
                   KEY(modules), KEY(job_name), KEY(dir), KEY(runs_dir), KEY(output), KEY(error),
                   KEY(checkpoint), KEY(data), KEY(container));
         *key; key++) {
        bool is_script = words_find(WORDS(KEY(run), KEY(preflight), KEY(notify)), *key) >= 0;
        if (check_braces(json_object_get(settings, *key), is_script, params, err) < 0)
            return error_wrap(err, "%s", json_get_text_or(places, *key, *key));
    }
    return 0;
}

int passing_check(const json_t *settings, const json_t *places, struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items) {
        const char *place = place_of(places, name);
        if (check_name(settings, name, place, err) < 0 ||
            check_values(settings, name, items, place, err) < 0)
            return -1;
    }
    if (json_array_size(spec_resume_args(settings)) && !SPEC_HAS(settings, checkpoint) &&
        !framework_of(settings))
        return error_usage(err,
                           "%s: resume_args are added once a checkpoint exists, so set checkpoint "
                           "to where the program saves",
                           json_get_text_or(places, KEY(resume_args), "resume_args"));
    if (adds_words(settings) && ends_with_another_command(spec_run_text(settings) ?: ""))
        return error_usage(err,
                           "%s: stint adds arguments for the program, and they would go to the "
                           "last command here; put \"$@\" where they belong",
                           json_get_text_or(places, KEY(run), "run"));
    if (adds_words(settings) && is_deaf_shell(spec_run(settings)))
        return error_usage(err, "stint adds arguments for the program, and this shell would drop "
                                "them; write it as sh -c 'PROGRAM \"$@\"' sh");
    return check_templates(settings, places, err);
}

static bool reads_variable(const char *text, const char *name)
{
    for (const char *at = text; (at = strchr(at, '$')); at++)
        if (starts_variable(at, name))
            return true;
    for (const char *quote = "'\""; *quote; quote++) {
        AUTO_FREE char *quoted = xformat("%c%s%c", *quote, name, *quote);
        if (strstr(text, quoted) && text_contains_any(text, WORDS("environ", "getenv")))
            return true;
    }
    return false;
}

/* No shell reads a command's words, unless it is one with -c. */
static bool is_plain_words(const char *key, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (*json_text_at(value, i) == '-' && text_ends_with(json_text_at(value, i), "c"))
            return false;
    return json_is_array(value) && words_find(WORDS(KEY(run), KEY(args)), key) >= 0;
}

static bool settings_use(const json_t *value, const char *name, bool has_variables)
{
    const char *text = json_string_value(value);
    const char *key;
    json_t *member;

    json_object_foreach ((json_t *)value, key, member)
        if (settings_use(member, name, !is_plain_words(key, member)))
            return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (settings_use(json_array_get(value, i), name, has_variables))
            return true;
    return text && (template_places(text, name) || (has_variables && reads_variable(text, name)));
}

/* The scripts that the command names may read it as a variable. */
static bool program_reads(const struct plan *plan, const json_t *settings, const char *name)
{
    AUTO_FREE char *folder = plan_submit_folder(plan);
    AUTO_FREE char *script = xstrdup(spec_run_text(settings) ?: "");
    AUTO_STRVEC words = {0};

    for (char *c = script; (c = strpbrk(c, "\"'\n\t;"));)
        *c = ' ';
    strvec_split(&words, script, ' ');
    json_add_to_strvec(spec_run(settings), &words);
    for (size_t i = 0; i < words.count; i++) {
        AUTO_FREE char *path = path_join(folder, words.items[i]);
        AUTO_STRBUF text = {0};
        if (file_size(path) > 0 && file_read_part(path, 0, MOST_SOURCE_BYTES, &text, NULL) == 0 &&
            reads_variable(strbuf_text(&text), name))
            return true;
    }
    return false;
}

static bool is_used(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->stage_count; i++) {
        AUTO_JSON *job = plan_job_at(plan, 0);
        AUTO_JSON *settings = layers_merge(plan->stages[i].layers, job);
        if (json_object_get(spec_params(settings), name) &&
            (command_form(settings, name) || form_named(spec_pass_as(settings), name) ||
             settings_use(settings, name, true) || program_reads(plan, settings, name)))
            return true;
    }
    return is_array_parameter(name) || template_places(strbuf_text(&plan->jobs), name) ||
           reads_variable(strbuf_text(&plan->jobs), name);
}

void passing_note_unused(const struct plan *plan)
{
    /* It may do no more than name the cases. */
    const char *label = json_get_text(json_object_get(plan->head, "sweep"), "label");
    AUTO_STRVEC seen = {0};
    const char *name;
    json_t *items;

    for (size_t i = 0; i < plan->stage_count; i++) {
        const json_t *settings = plan->stages[i].settings;
        json_object_foreach (spec_params(settings), name, items) {
            if (!parameter_varies(settings, name, items) || strvec_has(&seen, name) ||
                text_equal(name, label) ||
                (spec_follows_best(settings) && text_equal(name, RANK_PARAMETER)))
                continue;
            strvec_add(&seen, name);
            if (!is_used(plan, name))
                note("warning: '%s' is swept, but the command never uses it, so the runs may all "
                     "do the same; write {%s} in an argument or \"$%s\" in a run string, or set "
                     "pass_as",
                     name, name, name);
        }
    }
}
