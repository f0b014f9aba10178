#include "config/config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "config/yaml.h"
#include "core/settings.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"

static void named_layers_free(struct named_layers *layers)
{
    for (size_t i = 0; i < layers->count; i++) {
        free(layers->items[i].name);
        layer_free(&layers->items[i].layer);
    }
    free(layers->items);
}

void config_free(struct config *config)
{
    free(config->cwd);
    free(config->project);
    free(config->own_text);
    free(config->project_text);
    layer_free(&config->defaults);
    named_layers_free(&config->profiles);
    named_layers_free(&config->tasks);
    *config = (struct config){0};
}

const struct layer *named_layers_find(const struct named_layers *layers, const char *name)
{
    for (size_t i = 0; i < layers->count; i++)
        if (text_equal(layers->items[i].name, name))
            return &layers->items[i].layer;
    return NULL;
}

void named_layers_names(const struct named_layers *layers, struct strvec *names)
{
    for (size_t i = 0; i < layers->count; i++)
        strvec_add(names, layers->items[i].name);
}

static int read_onto(struct layer *layer, const struct node *map, struct error *err)
{
    AUTO_LAYER fresh = layer_new();

    if (layer_read(&fresh, map, err) < 0)
        return -1;
    if (layer->values) {
        settings_merge(layer->values, fresh.values);
        json_object_update(layer->places, fresh.places);
    } else {
        *layer = fresh;
        fresh = (struct layer){0};
    }
    return 0;
}

/* `clean: rm -rf out` is short for a task with only `run`. */
static int read_task(struct layer *layer, const struct node *name, const struct node *body,
                     struct error *err)
{
    if (body->kind == NODE_TEXT || body->kind == NODE_LIST) {
        layer_free(layer);
        *layer = layer_new();
        return layer_set(layer, setting_find(KEY(run)), body, err);
    }
    if (read_onto(layer, body, err) < 0)
        return -1;
    const json_t *run = spec_run(layer->values);
    return run && !json_is_null(run)
               ? 0
               : node_error(name, err, "task '%s' has no command; add 'run:'", name->text);
}

static int read_profile(struct layer *layer, const struct node *body, struct error *err)
{
    if (node_get(body, "profile"))
        return node_error(node_get(body, "profile"), err,
                          "a profile cannot name another; did you mean 'backend'?");
    return read_onto(layer, body, err);
}

static int read_named(struct named_layers *layers, const struct node *map, bool are_tasks,
                      struct error *err)
{
    enum {
        MOST = 10000
    };

    if ((map->kind != NODE_MAP && map->kind != NODE_NULL) || map->count / 2 > MOST)
        return node_error(map, err,
                          "expected up to %d names here, each with its settings indented below it",
                          MOST);
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *name = map->children[i];
        const struct node *body = map->children[i + 1];
        if (!*name->text || *name->text == '-' || strpbrk(name->text, "=/ \t\n"))
            return node_error(name, err,
                              "'%s' could not be typed as a name; leave out spaces, = and /",
                              name->text);
        struct layer *layer = (struct layer *)named_layers_find(layers, name->text);
        if (!layer) {
            struct named_layer *added = APPEND(layers->items, layers->count);
            added->name = xstrdup(name->text);
            layer = &added->layer;
        }
        if ((are_tasks ? read_task(layer, name, body, err) : read_profile(layer, body, err)) < 0)
            return -1;
    }
    return 0;
}

static int read_section(struct config *config, const struct node *key, const struct node *body,
                        struct error *err)
{
    if (text_equal(key->text, "defaults"))
        return read_onto(&config->defaults, body, err);
    if (text_equal(key->text, "profiles"))
        return read_named(&config->profiles, body, false, err);
    if (text_equal(key->text, "tasks"))
        return read_named(&config->tasks, body, true, err);
    if (text_after(key->text, "x-"))
        return 0;
    if (setting_find(key->text))
        return node_error(key, err, "'%s' is a setting; indent it under 'defaults:' or a task",
                          key->text);
    AUTO_FREE char *advice = suggestion(key->text, WORDS("defaults", "profiles", "tasks"));
    return node_error(key, err, "unknown section '%s'%s", key->text,
                      *advice ? advice : "; the sections are defaults, profiles and tasks");
}

int config_parse(struct config *config, const char *name, const struct strbuf *text,
                 struct error *err)
{
    AUTO_NODE *root = yaml_read(name, 1, strbuf_text(text), text->length, err);

    if (!root)
        return -1;
    if (root->kind != NODE_MAP && root->kind != NODE_NULL)
        return node_error(root, err, "expected the sections 'defaults:', 'profiles:' and 'tasks:'");
    for (size_t i = 0; i < root->count; i += 2)
        if (read_section(config, root->children[i], root->children[i + 1], err) < 0)
            return -1;
    return 0;
}

int config_locate(struct config *config, struct error *err)
{
    config->cwd = config->cwd ? config->cwd : getcwd(NULL, 0);
    if (!config->cwd)
        return error_errno(err, "cannot find the working folder");
    string_replace(&config->project, path_find_upwards(config->cwd, CONFIG_NAME));
    config->has_file = config->project;
    if (!config->project)
        config->project = path_find_upwards(config->cwd, ".git");
    return 0;
}

const char *config_root(const struct config *config)
{
    return config->project ? config->project : config->cwd;
}

static int load_file(struct config *config, const char *path, char **kept, struct error *err)
{
    AUTO_STRBUF text = {0};
    const char *nearby = path_below(config->cwd, path);
    struct stat info;

    if (stat(path, &info) == 0 && S_ISFIFO(info.st_mode))
        return error_usage(err, "%s is a pipe, not a file of settings; remove it", path);
    if (source_read(path, SOURCE_MAX_BYTES, &text, err) < 0)
        return -1;
    string_replace(kept, xstrdup(strbuf_text(&text)));
    return config_parse(config, nearby ? nearby : path, &text, err);
}

int config_load(struct config *config, struct error *err)
{
    const char *base = env_own("XDG_CONFIG_HOME");
    AUTO_FREE char *written = path_join(base ? base : "~/.config", "stint/config.yaml");
    AUTO_FREE char *own = path_absolute("/", written);

    if (config->is_loaded)
        return 0;
    if (config_locate(config, err) < 0 ||
        (file_exists(own) && load_file(config, own, &config->own_text, err) < 0))
        return -1;
    AUTO_FREE char *path = path_join(config_root(config), CONFIG_NAME);
    config->is_loaded =
        !config->has_file || load_file(config, path, &config->project_text, err) == 0;
    return config->is_loaded ? 0 : -1;
}
