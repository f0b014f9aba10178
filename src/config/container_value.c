#include "config/container_value.h"

#include <string.h>

#include "base/text.h"
#include "config/keys.h"

/* clang-format off */
const struct setting container_keys[] = {
    {.name = "image", .type = VALUE_TEXT},
    {.name = "runtime", .type = VALUE_TEXT},
    {.name = "build", .type = VALUE_TEXT},
    {.name = "build_args", .type = VALUE_ENV},
    {.name = "mounts", .type = VALUE_LINES},
    {.name = "devices", .type = VALUE_LINES},
    {.name = "options", .type = VALUE_LINES},
    {0},
};
/* clang-format on */

const char *const container_runtimes[] = {"apptainer", "singularity", "docker",
                                          "podman",    "pyxis",       NULL};

static int check_text(const char *key, const struct node *node, struct error *err)
{
    if (node->kind != NODE_TEXT || !*node->text || strpbrk(node->text, "\n\r"))
        return node_error(node, err, "container: %s takes one line of text", key);
    /* It would reach the runtime as an option. */
    if (*node->text == '-' && !text_equal(key, "options"))
        return node_error(node, err, "container: %s cannot start with '-'; flags go under options",
                          key);
    return 0;
}

/* The colon in ${NAME:-fallback} separates nothing. */
static void split_mount(const char *text, struct strvec *fields)
{
    for (const char *c = text; *c; c++) {
        if (text_after(c, "${") && strchr(c, '}')) {
            c = strchr(c, '}');
        } else if (*c == ':') {
            strvec_add_owned(fields, xstrndup(text, (size_t)(c - text)));
            text = c + 1;
        }
    }
    strvec_add(fields, text);
}

static json_t *read_mount(const struct node *node, struct error *err)
{
    AUTO_STRVEC fields = {0};

    split_mount(node->text, &fields);
    int mode = words_find(WORDS("rw", "ro"), fields.items[fields.count - 1]);
    size_t paths = fields.count - (mode >= 0 && fields.count > 1);
    if (paths > 2 || !*fields.items[0] ||
        (paths == 2 && (!*fields.items[1] || !strchr("/$~", *fields.items[1]))))
        return node_refuse(
            node, err, "write a mount as PATH, PATH:ro, PATH:/INSIDE or PATH:/INSIDE:ro, not '%s'",
            node->text);
    json_t *mount = json_object();
    json_set_text(mount, "source", fields.items[0]);
    json_set_text(mount, "target", paths == 2 ? fields.items[1] : NULL);
    json_set_bool(mount, "read_only", mode == 1 && fields.count > 1);
    return mount;
}

static json_t *read_list(const char *key, const struct node *node, struct error *err)
{
    AUTO_JSON *list = json_array();
    bool is_list = node->kind == NODE_LIST;

    for (size_t i = 0; i < (is_list ? node->count : 1); i++) {
        const struct node *item = is_list ? node->children[i] : node;
        if (check_text(key, item, err) < 0)
            return NULL;
        /* A loose word would be taken for the image. */
        if (text_equal(key, "options") &&
            (*item->text != '-' || strcspn(item->text, " ") < strcspn(item->text, "=")))
            return node_refuse(item, err,
                               "write each container option as --name or --name=value, not '%s'",
                               item->text);
        json_t *value = text_equal(key, "mounts") ? read_mount(item, err) : json_text(item->text);
        if (!value)
            return NULL;
        json_array_append_new(list, value);
    }
    return TAKE(list);
}

static json_t *read_build_args(const struct node *node, struct error *err)
{
    AUTO_JSON *args = json_object();

    if (node->kind != NODE_MAP)
        return node_refuse(node, err, "container: build_args takes a map, such as {CUDA: 12.4}");
    for (size_t i = 0; i < node->count; i += 2) {
        const char *name = node->children[i]->text;
        if (!is_identifier(name) || node->children[i + 1]->kind != NODE_TEXT)
            return node_refuse(node->children[i], err,
                               "container: each of build_args is a variable's name with one value");
        json_set_text(args, name, node->children[i + 1]->text);
    }
    return TAKE(args);
}

static json_t *read_member(const struct setting *member, const struct node *node, struct error *err)
{
    const char *key = member->name;

    if (member->type == VALUE_ENV)
        return read_build_args(node, err);
    if (member->type == VALUE_LINES)
        return read_list(key, node, err);
    if (check_text(key, node, err) < 0)
        return NULL;
    if (text_equal(key, "runtime") && words_find(container_runtimes, node->text) < 0)
        return node_refuse(node, err,
                           "unknown container runtime '%s'; use apptainer, singularity, docker, "
                           "podman, or pyxis for Enroot",
                           node->text);
    return json_text(node->text);
}

json_t *container_value_read(const struct node *node, struct error *err)
{
    AUTO_JSON *container = json_object();

    if (node->kind == NODE_LIST)
        return node_refuse(node, err, "container takes an image or a map, not a list");
    if (node->kind != NODE_MAP) {
        json_t *image = read_member(&container_keys[0], node, err);
        return image ? json_pack("{so}", "image", image) : NULL;
    }
    for (size_t i = 0; i < node->count; i += 2) {
        const struct setting *key = key_find(container_keys, "container", node->children[i], err);
        if (!key)
            return NULL;
        if (node->children[i + 1]->kind == NODE_NULL)
            continue;
        json_t *value = read_member(key, node->children[i + 1], err);
        if (!value)
            return NULL;
        json_object_set_new(container, key->name, value);
    }
    if (!json_object_get(container, "image") && !json_object_get(container, "build"))
        return node_refuse(node, err, "container needs an image, or a Dockerfile to build");
    if (json_object_get(container, "build_args") && !json_object_get(container, "build"))
        return node_refuse(node, err, "container: build_args needs build, the Dockerfile");
    return TAKE(container);
}
