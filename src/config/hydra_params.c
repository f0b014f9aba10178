#include "config/hydra_params.h"

#include "base/text.h"
#include "config/hydra_sweep.h"
#include "config/params.h"
#include "core/command.h"
#include "core/plan.h"
#include "core/spec.h"

static struct hydra_use use_of(const json_t *stages, const char *project)
{
    struct hydra_use use = {.project = project};

    for (size_t i = 0; i < json_array_size(stages); i++) {
        AUTO_JSON *settings = layers_merge(json_array_get(stages, i), NULL);
        use.is_for_hydra = use.is_for_hydra || passing_of(settings) == PASS_HYDRA;
        use.draws = use.draws || (spec_samples(settings) && !spec_wandb(settings));
    }
    return use;
}

/*
 * `typed` is NULL for what was quoted or listed. A text that is no value to Hydra stays as stint
 * has split it, and is passed in quotes.
 */
static int read_again(json_t *params, const char *name, const char *typed,
                      const struct hydra_use *use, struct error *err)
{
    const json_t *earlier = json_object_get(params, name);
    const char *only = json_array_size(earlier) == 1 ? json_text_at(earlier, 0) : NULL;
    bool is_hydras = typed && use->is_for_hydra;
    AUTO_HYDRA_VALUE value = {0};
    AUTO_STRVEC values = {0};

    if (!hydra_parse(&value, typed ?: only ?: "") ||
        !(is_hydras || (use->draws && value.kind == HYDRA_CALL && hydra_is_sweep(&value))))
        return 0;
    if (hydra_expand(&value, name, use, &values, err) < 0)
        return -1;
    json_t *items = json_array();
    for (size_t i = 0; i < values.count; i++)
        params_add_item(items, values.items[i]);
    return json_object_set_new(params, name, items);
}

/* `hidden` has the names that a higher layer has given. */
static int read_layer(json_t *layer, const json_t *places, const struct hydra_use *use,
                      struct strvec *hidden, struct error *err)
{
    AUTO_STRVEC names = {0};

    /* The configuration shares its own with every stage. */
    for (const char *const *key = WORDS(KEY(params), KEY(cases)); *key; key++)
        json_object_set_new(layer, *key, json_deep_copy(json_object_get(layer, *key)));
    json_get_keys(spec_params(layer), &names);
    for (const char *const *name = strvec_words(&names); *name; name++) {
        AUTO_FREE char *typed = xformat("typed.%s", *name);
        AUTO_FREE char *place = xformat("params.%s", *name);
        if (!strvec_has(hidden, *name) &&
            read_again(spec_params(layer), *name, json_get_text(places, typed), use, err) < 0)
            return error_wrap(err, "%s", json_get_text_or(places, place, *name));
    }
    strvec_add_all(hidden, strvec_words(&names));
    for (size_t i = 0; use->draws && i < json_array_size(spec_cases(layer)); i++) {
        json_t *one = json_array_get(spec_cases(layer), i);
        strvec_free(&names);
        json_get_keys(one, &names);
        for (const char *const *name = strvec_words(&names); *name; name++)
            if (read_again(one, *name, NULL, use, err) < 0)
                return error_wrap(err, "%s", json_get_text_or(places, KEY(cases), *name));
    }
    return 0;
}

int params_read_for_hydra(json_t *layers, const json_t *stages, const json_t *places,
                          const char *project, struct error *err)
{
    struct hydra_use use = use_of(stages, project);
    AUTO_STRVEC hidden = {0};

    for (const char *const *key = WORDS("flags", "task", "profile", "defaults"); *key; key++)
        if ((use.is_for_hydra || use.draws) &&
            read_layer(json_object_get(layers, *key), places, &use, &hidden, err) < 0)
            return -1;
    return 0;
}
