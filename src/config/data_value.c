#include "config/data_value.h"

#include <string.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "config/keys.h"
#include "config/value.h"

enum {
    LONGEST_NAME = 64
};

/* clang-format off */
const struct setting dataset_keys[] = {
    {.name = "from", .type = VALUE_TEXT},
    {.name = "files", .type = VALUE_LINES},
    {.name = "list", .type = VALUE_TEXT},
    {.name = "max", .type = VALUE_SIZE},
    {.name = "wait", .type = VALUE_SWITCH},
    {.name = "extract", .type = VALUE_SWITCH},
    {.name = "peers", .type = VALUE_LINES},
    {.name = "keep", .type = VALUE_SWITCH},
    {.name = "stage", .type = VALUE_SWITCH},
    {0},
};
/* clang-format on */

static int check_peers(const json_t *peers, const struct node *node, struct error *err)
{
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const char *list = json_text_at(peers, i);
        AUTO_STRVEC hosts = {0};
        bool valid = hostlist_expand(&hosts, list) && hosts.count;
        for (size_t j = 0; j < hosts.count; j++)
            valid = valid && hosts.items[j][0] != '-' && !strpbrk(hosts.items[j], " \t\n");
        if (!valid)
            return node_error(node, err, "peers takes auto or hosts such as gpu[01-08], not '%s'",
                              list);
    }
    return 0;
}

static int check_dataset(const json_t *set, const struct node *node, struct error *err)
{
    const json_t *files = json_object_get(set, "files");
    bool has_blank = files && !json_array_size(files);

    if (!json_object_get(set, "from"))
        return node_error(node, err, "a dataset needs 'from', the folder that holds it");
    for (const char *const *key = WORDS("wait", "stage"); *key; key++)
        if (json_get_bool(set, "extract") && json_is_false(json_object_get(set, *key)))
            return node_error(node_get(node, *key), err,
                              "'%s: false' shows the source's own files, but with extract the "
                              "program needs them unpacked; leave one of the two out",
                              *key);
    for (size_t i = 0; i < json_array_size(files); i++)
        has_blank = has_blank || !*json_text_at(files, i);
    if (has_blank)
        return node_error(node_get(node, "files"), err,
                          "files needs names; leave it out to take the whole folder");
    return check_peers(json_object_get(set, "peers"), node_get(node, "peers"), err);
}

static int read_key(json_t *set, const struct setting *key, const struct node *node,
                    struct error *err)
{
    json_t *value = value_read(key, node, err);

    return value ? json_object_set_new(set, key->name, value) : -1;
}

static int read_dataset(json_t *set, const struct node *node, struct error *err)
{
    if (node->kind == NODE_TEXT)
        return read_key(set, &dataset_keys[0], node, err);
    if (node->kind != NODE_MAP)
        return node_error(node, err, "a dataset is a folder, or a map such as {from: /data/set}");
    for (size_t i = 0; i < node->count; i += 2) {
        const struct setting *key = key_find(dataset_keys, "a dataset", node->children[i], err);
        const struct node *value = node->children[i + 1];
        if (!key || (value->kind != NODE_NULL && read_key(set, key, value, err) < 0))
            return -1;
    }
    return check_dataset(set, node, err);
}

static int check_name(const struct node *map, size_t at, struct error *err)
{
    const struct node *name = map->children[at];

    if (!is_identifier(name->text) || strlen(name->text) > LONGEST_NAME)
        return node_error(name, err,
                          "'%s' cannot name a dataset; use up to %d letters, digits and _",
                          name->text, LONGEST_NAME);
    if (text_equal(name->text, "from"))
        return node_error(name, err, "give the dataset a name, as in data: {NAME: {from: ...}}");
    for (size_t i = 0; i < at; i += 2)
        if (strcasecmp(map->children[i]->text, name->text) == 0)
            return node_error(name, err,
                              "datasets '%s' and '%s' would share a variable; rename one",
                              map->children[i]->text, name->text);
    return 0;
}

json_t *data_value_read(const struct node *node, struct error *err)
{
    AUTO_JSON *sets = json_object();

    if (node->kind != NODE_MAP)
        return node_refuse(node, err,
                           "data takes datasets by name, as in {NAME: {from: /data/set}}");
    for (size_t i = 0; i < node->count; i += 2) {
        if (check_name(node, i, err) < 0)
            return NULL;
        json_t *set = json_ensure_object(sets, node->children[i]->text);
        if (read_dataset(set, node->children[i + 1], err) < 0)
            return NULL;
    }
    return TAKE(sets);
}
