#include "config/schema.h"

#include <string.h>

#include "base/text.h"
#include "config/container_value.h"
#include "config/data_value.h"
#include "config/value.h"
#include "core/forms.h"
#include "core/varied.h"

extern const char asset_shapes_json[];

static const char *shape_of(const struct setting *setting)
{
    switch (setting->type) {
    case VALUE_SWITCH:
        return "switch";
    case VALUE_NUMBER:
    case VALUE_LARGE:
        return "number";
    case VALUE_POSITIVE:
        return "positive";
    case VALUE_RANKS:
        return "ranks";
    case VALUE_WORDS:
    case VALUE_LINES:
    case VALUE_ARGUMENTS:
    case VALUE_OPTIONS:
    case VALUE_COMMAND:
    case VALUE_OBJECTIVES:
        return "list";
    case VALUE_ENV:
    case VALUE_METRICS:
        return "texts";
    case VALUE_PARAMS:
        return "params";
    case VALUE_FORMS:
        return "forms";
    case VALUE_CASES:
        return "cases";
    case VALUE_PER_HOST:
        return "hosts";
    case VALUE_CONTAINER:
        return "container";
    case VALUE_DATA:
        return "data";
    default:
        return value_joins_lists(setting) ? "list" : "text";
    }
}

static json_t *one_of(const char *const *choices)
{
    json_t *list = json_words(choices);

    json_array_append_new(list, json_null());
    return json_pack("{so}", "enum", list);
}

/* With {nodes} in place of a value, which YAML takes for a map unless it is quoted. */
static void allow_parameter(json_t *shape)
{
    const char *pattern = json_get_text(shape, "pattern");
    AUTO_FREE char *wider = pattern ? xformat("%s|[{]", pattern) : NULL;

    json_set_text(shape, "pattern", wider);
    json_array_append_new(json_object_get(shape, "type"), json_text("object"));
    json_set_long(shape, "maxProperties", 1);
    json_object_set_new(shape, "additionalProperties", json_pack("{ss}", "type", "null"));
}

static json_t *describe(const struct setting *setting, const json_t *shapes)
{
    AUTO_STRVEC choices = {0};

    if (setting->type == VALUE_CHOICE)
        strvec_split(&choices, setting->placeholder, '|');
    json_t *shape = choices.count ? one_of(strvec_words(&choices))
                                  : json_deep_copy(json_object_get(shapes, shape_of(setting)));
    if (words_find(variable_settings, setting->name) >= 0)
        allow_parameter(shape);
    if (setting->type == VALUE_FORMS)
        json_object_set_new(shape, "examples", json_words(WORDS(FORM_NAMES, "--{name}={value}")));
    json_set_text(shape, "description", setting->help);
    return shape;
}

/* Returns the properties of the shape. */
static json_t *fill(json_t *shapes, const char *name, const struct setting *table)
{
    json_t *properties = json_ensure_object(json_object_get(shapes, name), "properties");

    for (; table->name; table++)
        json_object_set_new(properties, table->name, describe(table, shapes));
    return properties;
}

void schema_write(struct strbuf *out)
{
    AUTO_JSON *shapes = json_read(asset_shapes_json, strlen(asset_shapes_json));
    AUTO_JSON *file = json_incref(json_object_get(shapes, "file"));

    json_object_set_new(fill(shapes, "container", container_keys), "runtime",
                        one_of(container_runtimes));
    fill(shapes, "dataset", dataset_keys);
    fill(shapes, "settings", setting_table);
    json_object_del(shapes, "file");
    json_object_set(file, "definitions", shapes);
    json_write_line(out, file);
}
