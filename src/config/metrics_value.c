#include "config/metrics_value.h"

#include <string.h>

#include "base/regex.h"
#include "base/text.h"

static int add_pattern(json_t *patterns, const struct node *key, const struct node *value,
                       struct error *err)
{
    AUTO_FREE char *name = text_printable(key->kind == NODE_TEXT ? key->text : "");
    AUTO_ERROR cause = {0};

    if (!*name || *name == '-' || !text_equal(name, key->text))
        return node_error(key, err, "a metric needs a name such as loss or val/acc, not '%s'",
                          name);
    if (value->kind != NODE_TEXT)
        return node_error(value, err, "metric '%s' takes a pattern in quotes, such as '%s=(\\S+)'",
                          name, name);
    if (strpbrk(value->text, "\r\n"))
        return node_error(value, err, "the pattern for metric '%s' must be one line", name);
    struct regex *regex = regex_new(value->text, REGEX_CAPTURE, &cause);
    if (!regex)
        return node_error(value, err, "bad pattern for metric '%s': %s", name, cause.message);
    regex_free(regex);
    json_set_text(patterns, name, value->text);
    return 0;
}

json_t *metrics_value_read(const struct node *node, struct error *err)
{
    AUTO_JSON *patterns = json_object();

    if (node->kind != NODE_MAP)
        return node_refuse(node, err,
                           "metrics takes names with patterns, such as {loss: 'loss=(\\S+)'}");
    for (size_t i = 0; i + 1 < node->count; i += 2)
        if (add_pattern(patterns, node->children[i], node->children[i + 1], err) < 0)
            return NULL;
    return TAKE(patterns);
}
