#include "config/layer.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "config/cases.h"
#include "config/data_value.h"
#include "config/value.h"
#include "core/forms.h"
#include "core/settings.h"
#include "core/sweep.h"
#include "core/varied.h"

struct layer layer_new(void)
{
    return (struct layer){json_object(), json_object()};
}

void layer_free(struct layer *layer)
{
    json_decref(layer->values);
    json_decref(layer->places);
    *layer = (struct layer){0};
}

static int refuse_rivals(const struct layer *layer, const char *const *group, const char *name,
                         const struct node *value, struct error *err)
{
    for (const char *const *key = group; words_find(group, name) >= 0 && *key; key++) {
        const json_t *rival = json_object_get(layer->values, *key);
        if (rival && !json_is_null(rival) && !text_equal(*key, name) && value->kind != NODE_NULL)
            return node_error(value, err, "%s contradicts %s (%s); keep one of them", name, *key,
                              json_get_text(layer->places, *key));
    }
    return 0;
}

static json_t *read_per_host(const struct node *map, struct error *err)
{
    AUTO_JSON *entries = json_object();

    if (map->kind != NODE_MAP)
        return node_error(map, err,
                          "per_host takes a map, as in 'gpu[01-08]: {params: {batch: 64}}'"),
               NULL;
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *hosts = map->children[i];
        AUTO_STRVEC names = {0};
        AUTO_LAYER entry = layer_new();
        const char *key;
        json_t *value;
        if (!hostlist_expand(&names, hosts->text))
            return node_error(hosts, err, "'%s' is not a host list such as gpu[01-08],big1",
                              hosts->text),
                   NULL;
        if (layer_read(&entry, map->children[i + 1], err) < 0 ||
            layer_forbid_sweeps(&entry, err) < 0)
            return NULL;
        json_object_foreach (entry.values, key, value)
            if (words_find(WORDS(KEY(params), KEY(env)), key) < 0)
                return error_usage(err,
                                   "%s: the job is already placed when per_host applies, so it "
                                   "takes only params and env",
                                   json_get_text(entry.places, key)),
                       NULL;
        json_object_set(entries, hosts->text, entry.values);
    }
    return TAKE(entries);
}

/* YAML takes the unquoted {n} for a map. NULL if the value places no parameter. */
static json_t *read_varied(const struct setting *setting, const struct node *value)
{
    bool is_bare =
        value->kind == NODE_MAP && value->count == 2 && value->children[1]->kind == NODE_NULL;
    AUTO_FREE char *text = is_bare                    ? xformat("{%s}", value->children[0]->text)
                           : value->kind == NODE_TEXT ? xstrdup(value->text)
                                                      : NULL;

    return setting_varies(setting->name, text) ? json_text(text) : NULL;
}

static json_t *read_value(const struct setting *setting, const struct node *value,
                          struct error *err)
{
    return setting->type == VALUE_PER_HOST ? read_per_host(value, err)
           : setting->type == VALUE_DATA   ? data_value_read(value, err)
           : setting->type == VALUE_CASES  ? cases_read(setting->name, value, err)
                                           : read_varied(setting, value) ?: value_read(setting, value, err);
}

/* Each is a text, a list or null. */
static json_t *list_both(json_t *earlier, json_t *later)
{
    json_t *list = json_is_string(earlier)  ? json_pack("[O]", earlier)
                   : json_is_array(earlier) ? json_copy(earlier)
                                            : json_array();

    if (json_array_extend(list, later) < 0)
        json_array_append(list, later);
    return list;
}

int layer_set(struct layer *layer, const struct setting *setting, const struct node *value,
              struct error *err)
{
    json_t *earlier = json_object_get(layer->values, setting->name);
    AUTO_JSON *parsed = json_null();

    if (refuse_rivals(layer, memory_settings, setting->name, value, err) < 0 ||
        refuse_rivals(layer, gpu_settings, setting->name, value, err) < 0)
        return -1;
    if (value->kind != NODE_NULL)
        parsed = read_value(setting, value, err);
    if (!parsed)
        return -1;
    if (setting->type == VALUE_FORMS && !json_is_null(parsed)) {
        AUTO_JSON *own = parsed;
        parsed = forms_merge(earlier, own);
    }
    if (setting->type == VALUE_OBJECTIVES && earlier && value->kind != NODE_NULL)
        json_object_set_new(layer->values, setting->name, list_both(earlier, parsed));
    else if (json_is_object(earlier) && json_is_object(parsed))
        json_object_update(earlier, parsed);
    else if (json_is_array(earlier) && json_is_array(parsed))
        json_array_extend(earlier, parsed);
    else
        json_object_set(layer->values, setting->name, parsed);

    json_set_text(layer->places, setting->name, value->where);
    for (size_t i = 0; setting->type == VALUE_PARAMS && i < value->count; i += 2) {
        AUTO_FREE char *key = xformat("params.%s", value->children[i]->text);
        AUTO_FREE char *typed = xformat("typed.%s", value->children[i]->text);
        const struct node *values = value->children[i + 1];
        json_set_text(layer->places, key, value->children[i]->where);
        json_object_set_new(
            layer->places, typed,
            json_text(values->kind == NODE_TEXT && !values->quoted ? values->text : NULL));
    }
    return 0;
}

int layer_read(struct layer *layer, const struct node *map, struct error *err)
{
    if (map->kind != NODE_MAP && map->kind != NODE_NULL)
        return node_error(map, err, "expected settings here, as 'name: value' lines");
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *key = map->children[i];
        const struct setting *setting = setting_find(key->text);
        if (text_after(key->text, "x-"))
            continue;
        if (!setting) {
            AUTO_FREE char *advice = setting_advice(key->text, NULL);
            return node_error(key, err, "unknown setting '%s'%s", key->text,
                              *advice ? advice : "; 'stint help settings' lists them");
        }
        if (layer_set(layer, setting, map->children[i + 1], err) < 0)
            return -1;
    }
    return 0;
}

int layer_forbid(const struct layer *layer, unsigned traits, const char *why, struct error *err)
{
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if ((setting->traits & traits) && json_object_get(layer->values, setting->name))
            return error_usage(err, "%s: %s %s", json_get_text(layer->places, setting->name),
                               setting->name, why);
    return 0;
}

int layer_forbid_sweeps(const struct layer *layer, struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(layer->values), name, items) {
        AUTO_FREE char *key = xformat("params.%s", name);
        if (sweep_value_count(items) > 1)
            return error_usage(err, "%s: '%s' cannot be swept here; give it one value",
                               json_get_text(layer->places, key), name);
    }
    return 0;
}
