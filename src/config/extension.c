#include "config/extension.h"

#include "base/text.h"
#include "config/hydra_params.h"
#include "core/sweep.h"

static int check_names(const struct plan *plan, const json_t *given, struct error *err)
{
    AUTO_JSON *known = json_object();
    AUTO_STRVEC names = {0};
    const char *name;
    json_t *items;

    for (size_t i = 0; i < plan->stage_count; i++)
        json_object_update(known, spec_params(plan->stages[i].settings));
    json_get_keys(known, &names);
    json_object_foreach ((json_t *)given, name, items) {
        if (sweep_value_count(items) > SWEEP_MAX_RUNS)
            return error_usage(err, "'%s' has more than %d values", name, SWEEP_MAX_RUNS);
        if (json_object_get(known, name))
            continue;
        AUTO_FREE char *advice = suggestion(name, strvec_words(&names));
        return error_usage(err, "submission %ld has no parameter '%s'%s", plan->id, name,
                           *advice ? advice : "; to bring in a new one, use rerun");
    }
    return 0;
}

static int check_zip(const json_t *zip, const json_t *given, struct error *err)
{
    for (size_t i = 1; i < json_array_size(zip); i++) {
        const json_t *first = json_object_get(given, json_text_at(zip, 0));
        const json_t *other = json_object_get(given, json_text_at(zip, i));
        if (!first != !other || sweep_value_count(first) != sweep_value_count(other))
            return error_usage(err, "'%s' and '%s' are zipped, so give both, with as many values",
                               json_text_at(zip, 0), json_text_at(zip, i));
    }
    return 0;
}

static bool is_zipped(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->stage_count; i++)
        if (json_has_text(spec_zip(plan->stages[i].settings), name))
            return true;
    return false;
}

/* By meaning: how the submission has written each value of the parameter. */
static json_t *spellings(const struct plan *plan, const char *name)
{
    json_t *known = json_object();

    for (size_t i = 0; i < plan->stage_count; i++) {
        const json_t *items = json_object_get(spec_params(plan->stages[i].settings), name);
        for (size_t j = 0; j < json_array_size(items); j++) {
            AUTO_FREE char *meaning = value_meaning(json_text_at(items, j));
            if (json_is_string(json_array_get(items, j)))
                json_object_set_nocheck(known, meaning, json_array_get(items, j));
        }
    }
    return known;
}

/* Each value once, and written as before, so that tables group the old runs with the new. */
static json_t *tidy(const struct plan *plan, const char *name, const json_t *items)
{
    AUTO_JSON *known = spellings(plan, name);
    AUTO_JSON *seen = json_object();
    json_t *tidied = json_array();
    bool may_repeat = is_zipped(plan, name);
    size_t i;
    json_t *item;

    json_array_foreach (items, i, item) {
        AUTO_FREE char *meaning =
            json_is_string(item) ? value_meaning(json_string_value(item)) : NULL;
        if (!meaning || may_repeat || !json_object_get(seen, meaning))
            json_array_append(tidied, (meaning ? json_object_get(known, meaning) : NULL) ?: item);
        if (meaning)
            json_object_set_nocheck(seen, meaning, item);
    }
    return tidied;
}

json_t *extension_read(const struct plan *plan, const struct layer *flags, struct error *err)
{
    AUTO_JSON *layers = json_pack("{so}", "flags", json_copy(flags->values));
    const char *name;
    json_t *items;

    if (params_read_for_hydra(layers, json_object_get(plan->head, "stages"), flags->places,
                              plan_project(plan), err) < 0)
        return NULL;
    const json_t *typed = spec_params(json_object_get(layers, "flags"));
    if (check_names(plan, typed, err) < 0)
        return NULL;
    for (size_t i = 0; i < plan->stage_count; i++)
        if (check_zip(spec_zip(plan->stages[i].settings), typed, err) < 0)
            return NULL;
    json_t *given = json_object();
    json_object_foreach ((json_t *)typed, name, items)
        json_object_set_new(given, name, tidy(plan, name, items));
    return given;
}
