#include "plugins/metrics/run_config.h"

#include <string.h>

#include "base/secrets.h"
#include "base/text.h"
#include "config/yaml.h"

enum {
    MOST_NAMES = 1000, /* Every listing reads them with the attempt's record. */
    LONGEST_TEXT = 500,
    LONGEST_NAME = 200
};

static bool holds_a_map(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (holds_a_map(json_array_get(value, i)))
            return true;
    return json_is_object(value);
}

/* A list is written as a parameter's would be: [1,2]. */
static char *text_of(const char *name, const json_t *value)
{
    AUTO_STRBUF text = {0};
    AUTO_STRVEC secrets = {0};

    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_FREE char *item = text_of("", json_array_get(value, i));
        strbuf_format(&text, "%s%s", i ? "," : "", item);
    }
    if (json_is_string(value))
        strbuf_add_text(&text, json_string_value(value));
    else if (!json_is_array(value))
        json_write(&text, value);
    if (text.length > LONGEST_TEXT)
        return xformat("(%zu bytes, with the hash %.8s)", text.length, hash_text(text.data).hex);
    secrets_find_in_value(&secrets, name, strbuf_text(&text));
    AUTO_FREE char *masked = secrets_masked(strbuf_text(&text), &secrets);
    return json_is_array(value) ? xformat("[%s]", masked) : TAKE(masked);
}

static void add_text(struct metric_reader *reader, const char *name, const json_t *value)
{
    AUTO_FREE char *source = xformat("%d", reader->source);
    AUTO_FREE char *text = text_of(name, value);

    reader->configs = reader->configs ?: json_object();
    json_t *config = json_ensure_object(reader->configs, source);
    if (json_object_size(config) < MOST_NAMES || json_object_get(config, name))
        json_set_text(config, name, text);
    else
        source_note(reader, "config",
                    "the configuration has more than %d values; some are left out, such as '%s'",
                    MOST_NAMES, name);
}

void run_config_add(struct metric_reader *reader, const char *name, const json_t *value)
{
    const char *key;
    json_t *member;

    if (strlen(name) > LONGEST_NAME)
        return;
    if (*name && value && !holds_a_map(value)) {
        add_text(reader, name, value);
        return;
    }
    json_object_foreach ((json_t *)value, key, member) {
        AUTO_FREE char *inner = xformat("%s%s%s", name, *name ? "." : "", key);
        run_config_add(reader, inner, member);
    }
    for (size_t i = 0; *name && i < json_array_size(value); i++) {
        AUTO_FREE char *inner = xformat("%s.%zu", name, i);
        run_config_add(reader, inner, json_array_get(value, i));
    }
}

static json_t *value_of(const struct node *node)
{
    if (node->kind != NODE_MAP && node->kind != NODE_LIST)
        return json_text(node->kind == NODE_NULL ? NULL : node->text);
    json_t *value = node->kind == NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++)
        json_array_append_new(value, value_of(node->children[i]));
    for (size_t i = 0; node->kind == NODE_MAP && i + 1 < node->count; i += 2)
        json_object_set_new_nocheck(value, node->children[i]->text,
                                    value_of(node->children[i + 1]));
    return value;
}

void run_config_add_yaml(struct metric_reader *reader, const char *name, const struct strbuf *text,
                         const char *origin)
{
    AUTO_ERROR err = {0};
    AUTO_NODE *root = yaml_read(origin, 1, strbuf_text(text), text->length, &err);
    AUTO_JSON *value = root ? value_of(root) : NULL;

    if (!root)
        source_note(reader, origin, "%s%s is not read: %s",
                    *name ? "the value of " : "a configuration", name, err.message);
    run_config_add(reader, name, value);
}

void run_config_collect(const struct metric_reader *reader, json_t *config)
{
    for (int i = SOURCE_COUNT; i-- > 0;) {
        AUTO_FREE char *source = xformat("%d", i);
        json_object_update(config, json_object_get(reader->configs, source));
    }
}
