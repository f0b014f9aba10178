#include "config/varied_check.h"

#include "config/check.h"
#include "config/value.h"
#include "core/template.h"
#include "core/varied.h"

static int check_value(const char *key, const char *written, const json_t *params,
                       const json_t *places, struct error *err)
{
    AUTO_FREE char *filled = template_fill(written, params);
    AUTO_FREE char *where = xformat("%s: %s", json_get_text_or(places, key, key), written);
    AUTO_NODE *node = node_new(NODE_TEXT, filled, where);

    if (setting_varies(key, filled))
        return node_error(node, err, "%s places a parameter that a run does not have", key);
    AUTO_JSON *value = value_read(setting_find(key), node, err);
    return value ? 0 : -1;
}

static int check_run(const struct plan *plan, long index, const json_t *written,
                     const json_t *places, json_t *checked, struct error *err)
{
    AUTO_JSON *params = plan_run_params(plan, index);
    AUTO_STRBUF request = {0};

    for (const char *const *key = variable_settings; *key; key++) {
        if (!setting_varies(*key, json_get_text(written, *key)))
            continue;
        AUTO_FREE char *filled = template_fill(json_get_text(written, *key), params);
        strbuf_format(&request, "%s\n", filled);
    }
    strbuf_format(&request, "%zu", plan_job_of(plan, index));
    if (json_object_get(checked, request.data))
        return 0;
    json_object_set_new_nocheck(checked, request.data, json_true());
    for (const char *const *key = variable_settings; *key; key++)
        if (setting_varies(*key, json_get_text(written, *key)) &&
            check_value(*key, json_get_text(written, *key), params, places, err) < 0)
            return -1;
    AUTO_JSON *settings = plan_run_settings(plan, index);
    return settings_check(settings, places, err);
}

int varied_check_stage(const struct plan *plan, const struct stage *stage, long first,
                       const json_t *places, struct error *err)
{
    AUTO_JSON *written = layers_merge(stage->layers, NULL);
    AUTO_JSON *checked = json_object();

    RANGES_FOREACH (&stage->runs, index)
        if (stage->varies && index >= first &&
            check_run(plan, index, written, places, checked, err) < 0)
            return -1;
    return 0;
}

int varied_forbid(const struct layer *layer, struct error *err)
{
    const char *key = settings_varied(layer->values);

    return key ? error_usage(err, "%s: %s cannot vary with a parameter here; give it one value",
                             json_get_text(layer->places, key), key)
               : 0;
}
