#include "config/wandb_parameters.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "core/dimension.h"
#include "core/sweep.h"
#include "core/wandb_config.h"

enum {
    MOST_PARAMETERS = 2000,
    MOST_STEPS = 10000
};

enum bounds {
    AS_WRITTEN,
    LOGARITHMS,
    LOGARITHMS_OF_INVERSES
};

/* A value whose inverse is log-uniform is log-uniform itself. */
static const struct distribution {
    const char *theirs;
    const char *ours;
    const char *keys[4];
    enum bounds bounds;
} distributions[] = {
    {"uniform", "uniform", {"min", "max"}, AS_WRITTEN},
    {"int_uniform", "randint", {"min", "max"}, AS_WRITTEN},
    {"q_uniform", "quniform", {"min", "max", "q"}, AS_WRITTEN},
    {"log_uniform", "loguniform", {"min", "max"}, LOGARITHMS},
    {"log_uniform_values", "loguniform", {"min", "max"}, AS_WRITTEN},
    {"q_log_uniform", "qloguniform", {"min", "max", "q"}, LOGARITHMS},
    {"q_log_uniform_values", "qloguniform", {"min", "max", "q"}, AS_WRITTEN},
    {"inv_log_uniform", "loguniform", {"max", "min"}, LOGARITHMS_OF_INVERSES},
    {"inv_log_uniform_values", "loguniform", {"min", "max"}, AS_WRITTEN},
    {"normal", "normal", {"mu", "sigma"}, AS_WRITTEN},
    {"q_normal", "qnormal", {"mu", "sigma", "q"}, AS_WRITTEN},
    {"log_normal", "lognormal", {"mu", "sigma"}, AS_WRITTEN},
    {"q_log_normal", "qlognormal", {"mu", "sigma", "q"}, AS_WRITTEN},
    {"beta", "beta", {"a", "b"}, AS_WRITTEN},
    {"q_beta", "qbeta", {"a", "b", "q"}, AS_WRITTEN},
};

struct reader {
    struct node *params; /* As they would stand in stint.yaml. */
    json_t *described;
    json_t *names;
    bool is_grid;
    struct error *err;
};

int wandb_check_keys(const struct node *map, const char *owner, const char *const *known,
                     struct error *err)
{
    AUTO_STRVEC list = {0};

    strvec_add_all(&list, known);
    AUTO_FREE char *all = strvec_join(&list, ", ");
    if (map->kind != NODE_MAP)
        return node_error(map, err, "%s takes a map, with the keys %s", owner, all);
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *key = map->children[i];
        if (words_find(known, key->text) >= 0)
            continue;
        AUTO_FREE char *advice = suggestion(key->text, known);
        return node_error(key, err, "stint cannot honour '%s' in %s%s%s", key->text, owner,
                          *advice ? advice : "; the keys there are ", *advice ? "" : all);
    }
    return 0;
}

int wandb_read_number(const struct node *map, const char *key, double *number, struct error *err)
{
    const struct node *node = node_get(map, key);
    AUTO_JSON *value = node ? wandb_value_of(node->text) : NULL;

    if (node && !json_is_number(value))
        return node_error(node, err, "%s takes a number, not '%s'", key, node->text);
    *number = node ? json_number_value(value) : *number;
    return 0;
}

/* NULL on error. */
static json_t *value_of(const struct node *node, struct error *err)
{
    bool is_map = node->kind == NODE_MAP;
    int truth = words_find(
        WORDS("no", "yes", "No", "Yes", "NO", "YES", "off", "on", "Off", "On", "OFF", "ON"),
        node->text);

    if (node->kind == NODE_NULL)
        return json_null();
    /* W&B reads YAML 1.1. */
    if (node->kind == NODE_TEXT && (node->quoted || text_equal(node->text, "None")))
        return json_text(node->text);
    if (!strcasecmp(node->text + strspn(node->text, "+-"), ".inf") ||
        !strcasecmp(node->text, ".nan"))
        return node_refuse(node, err, "stint cannot pass %s; write a large number, or quote it",
                           node->text);
    if (node->kind == NODE_TEXT)
        return truth >= 0 ? json_boolean(truth % 2) : wandb_value_of(node->text);
    AUTO_JSON *all = is_map ? json_object() : json_array();
    for (size_t i = is_map; i < node->count; i += 1U + is_map) {
        json_t *member = value_of(node->children[i], err);
        if (!member)
            return NULL;
        if (is_map)
            json_object_set_new(all, node->children[i - 1]->text, member);
        else
            json_array_append_new(all, member);
    }
    return TAKE(all);
}

static int add_choice(struct reader *reader, const char *name, const struct node *node,
                      struct node *list)
{
    AUTO_JSON *value = value_of(node, reader->err);
    json_t *known = json_ensure_object(json_ensure_object(reader->described, name), "values");
    AUTO_STRBUF exact = {0};

    if (!value)
        return -1;
    AUTO_FREE char *text = wandb_value_text(value);
    wandb_write_json(&exact, value);
    if (!text_equal(json_get_text_or(known, text, exact.data), exact.data))
        return node_error(node, reader->err, "two values of '%s' both read %s; change one", name,
                          text);
    if (!reader->is_grid && is_distribution(text))
        return node_error(node, reader->err, "stint would take the value %s for a distribution",
                          text);
    json_set_text(known, text, exact.data);
    node_add(list, node_new(NODE_TEXT, text, node->where));
    return 0;
}

static struct node *one_item(const char *text, const struct node *place)
{
    struct node *list = node_new(NODE_LIST, NULL, place->where);

    node_add(list, node_new(NODE_TEXT, text, place->where));
    return list;
}

/* NULL if it is sound. */
static const char *fault_of(const char *distribution, double *count)
{
    CLEANUP(dimension_free) struct dimension dimension = {0};
    AUTO_JSON *items = json_words(WORDS(distribution));
    const char *fault = dimension_read(&dimension, items);

    *count = dimension_count(&dimension);
    return fault;
}

static struct node *weigh(struct reader *reader, const char *name, const struct node *list,
                          const struct node *weights)
{
    AUTO_STRBUF pairs = {0};
    double count;

    if (reader->is_grid)
        return node_refuse(weights, reader->err, "a grid has no use for probabilities");
    if (weights->kind != NODE_LIST || weights->count != list->count)
        return node_refuse(weights, reader->err,
                           "'%s' has %zu values, so give as many probabilities", name, list->count);
    for (size_t i = 0; i < list->count; i++)
        strbuf_format(&pairs, "%s%s:%s", i ? "," : "", list->children[i]->text,
                      weights->children[i]->text);
    AUTO_FREE char *text = xformat("weighted(%s)", pairs.data);
    if (fault_of(text, &count) || count != (double)list->count)
        return node_refuse(weights, reader->err,
                           "stint cannot honour these probabilities; they are numbers from 0 up, "
                           "for values with no comma or bracket on its own");
    return one_item(text, weights);
}

static struct node *read_listed(struct reader *reader, const char *name, const struct node *spec)
{
    const struct node *only = node_get(spec, "value");
    const struct node *values = node_get(spec, "values");
    const struct node *weights = node_get(spec, "probabilities");
    const struct node *kind = node_get(spec, "distribution");
    AUTO_NODE *list = node_new(NODE_LIST, NULL, spec->where);

    if (wandb_check_keys(spec, name,
                         only ? WORDS("value", "distribution")
                              : WORDS("values", "probabilities", "distribution"),
                         reader->err) < 0)
        return NULL;
    if (kind && !text_equal(kind->text, only ? "constant" : "categorical") &&
        !(weights && text_equal(kind->text, "categorical_w_probabilities")))
        return node_refuse(kind, reader->err, "the distribution '%s' does not go with '%s'",
                           kind->text, only ? "value" : "values");
    if (only)
        return add_choice(reader, name, only, list) < 0 ? NULL : TAKE(list);
    if (values->kind != NODE_LIST || !values->count)
        return node_refuse(values, reader->err, "values takes a list, as in [1, 2]");
    for (size_t i = 0; i < values->count; i++)
        if (add_choice(reader, name, values->children[i], list) < 0)
            return NULL;
    return weights ? weigh(reader, name, list, weights) : TAKE(list);
}

static const struct distribution *distribution_of(const struct node *spec, struct error *err)
{
    const struct node *kind = node_get(spec, "distribution");
    const char *wanted = kind ? kind->text : "int_uniform";
    AUTO_STRVEC names = {0};

    for (const char *const *key = WORDS("min", "max"); !kind && *key; key++)
        if (node_get(spec, *key) && strpbrk(node_get(spec, *key)->text, ".eE"))
            wanted = "uniform";
    for (size_t i = 0; i < COUNT_OF(distributions); i++) {
        if (text_equal(wanted, distributions[i].theirs))
            return &distributions[i];
        strvec_add(&names, distributions[i].theirs);
    }
    AUTO_FREE char *advice = suggestion(wanted, strvec_words(&names));
    return node_refuse(kind ?: spec, err, "'%s' is no distribution of numbers%s", wanted, advice);
}

/* W&B's grid includes `max` for whole numbers, and leaves it out for steps of `q`. */
static struct node *list_for_grid(const struct distribution *kind, const double *numbers,
                                  const struct node *spec, struct error *err)
{
    double count = ceil((numbers[1] - numbers[0]) / numbers[2] - 1e-9);

    if (text_equal(kind->theirs, "int_uniform")) {
        AUTO_FREE char *range = xformat("%.0f..%.0f", numbers[0], numbers[1]);
        return node_new(NODE_TEXT, range, spec->where);
    }
    if (!text_equal(kind->theirs, "q_uniform"))
        return node_refuse(spec, err,
                           "a grid cannot list a %s distribution; give values, or use the method "
                           "random or bayes",
                           kind->theirs);
    if (!(count <= MOST_STEPS))
        return node_refuse(spec, err, "these are more than %d steps of q", MOST_STEPS);
    struct node *list = node_new(NODE_LIST, NULL, spec->where);
    for (int i = 0; i < count; i++) {
        double value = numbers[0] + i * numbers[2];
        AUTO_FREE char *text = xformat("%.14g", fabs(value / numbers[2]) < 1e-9 ? 0 : value);
        node_add(list, node_new(NODE_TEXT, text, spec->where));
    }
    return list;
}

static struct node *read_numeric(struct reader *reader, const char *name, const struct node *spec)
{
    const struct distribution *kind = distribution_of(spec, reader->err);
    AUTO_STRBUF arguments = {0};
    double numbers[] = {1, 1, 1};
    double count;

    if (!kind || wandb_check_keys(
                     spec, name, WORDS("distribution", kind->keys[0], kind->keys[1], kind->keys[2]),
                     reader->err) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(numbers) && kind->keys[i]; i++) {
        const char *key = kind->keys[i];
        if (words_find(WORDS("min", "max"), key) >= 0 && !node_get(spec, key))
            return node_refuse(spec, reader->err, "'%s' needs a value, values, or min and max",
                               name);
        numbers[i] = !text_equal(key, "mu");
        if (wandb_read_number(spec, key, &numbers[i], reader->err) < 0)
            return NULL;
        if (i < 2 && kind->bounds != AS_WRITTEN)
            numbers[i] = exp(kind->bounds == LOGARITHMS ? numbers[i] : -numbers[i]);
        strbuf_format(&arguments, "%s%.*g", i ? "," : "",
                      i < 2 && kind->bounds != AS_WRITTEN ? 9 : 15, numbers[i]);
    }
    AUTO_FREE char *text = xformat("%s(%s)", kind->ours, arguments.data);
    const char *fault = fault_of(text, &count);
    if (fault)
        return node_refuse(spec, reader->err, "'%s' is %s, which %s", name, text, fault);
    if (kind->bounds == LOGARITHMS && numbers[0] > 1 && numbers[0] < exp(0.1))
        note("warning: the bounds of %s are exponents, so %s is %s; for the values themselves, "
             "use %s_values",
             kind->theirs, name, text, kind->theirs);
    return reader->is_grid ? list_for_grid(kind, numbers, spec, reader->err) : one_item(text, spec);
}

static int read_group(struct reader *reader, const struct node *group, json_t *above);

static int read_parameter(struct reader *reader, const struct node *key, const struct node *spec,
                          json_t *path)
{
    AUTO_FREE char *name = json_join(path, ".");

    if (spec->kind != NODE_MAP)
        return node_error(key, reader->err, "'%s' needs a value, values, or min and max", name);
    if (node_get(spec, "parameters"))
        return wandb_check_keys(spec, name, WORDS("parameters"), reader->err) < 0
                   ? -1
                   : read_group(reader, node_get(spec, "parameters"), path);
    if (json_object_get(reader->names, name))
        return node_error(key, reader->err, "'%s' is given twice, once nested; remove one", name);
    if (json_object_size(reader->names) == MOST_PARAMETERS)
        return node_error(key, reader->err, "more than %d parameters", MOST_PARAMETERS);
    json_set_bool(reader->names, name, true);
    struct node *items = node_get(spec, "value") || node_get(spec, "values")
                             ? read_listed(reader, name, spec)
                             : read_numeric(reader, name, spec);
    if (!items)
        return -1;
    if (json_array_size(path) > 1)
        json_object_set(json_ensure_object(reader->described, name), "path", path);
    node_add(reader->params, node_new(NODE_TEXT, name, key->where));
    node_add(reader->params, items);
    return 0;
}

static int read_group(struct reader *reader, const struct node *group, json_t *above)
{
    if (group->kind != NODE_MAP || !group->count)
        return node_error(group, reader->err,
                          "parameters takes names, as in 'lr: {values: [0.1, 0.01]}'");
    for (size_t i = 0; i < group->count; i += 2) {
        AUTO_JSON *path = json_copy(above);
        json_array_append_new(path, json_text(group->children[i]->text));
        if (read_parameter(reader, group->children[i], group->children[i + 1], path) < 0)
            return -1;
    }
    return 0;
}

int wandb_parameters_read(struct layer *task, const struct node *parameters, bool is_grid,
                          struct error *err)
{
    AUTO_NODE *params = node_new(NODE_MAP, NULL, parameters->where);
    AUTO_JSON *names = json_object();
    AUTO_JSON *top = json_array();
    struct reader reader = {params, json_ensure_object(task->values, KEY(wandb)), names, is_grid,
                            err};

    return read_group(&reader, parameters, top) < 0
               ? -1
               : layer_set(task, setting_find(KEY(params)), params, err);
}
