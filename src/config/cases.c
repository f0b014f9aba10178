#include "config/cases.h"

#include <string.h>

#include "base/text.h"
#include "config/params.h"
#include "core/layout.h"
#include "core/spec.h"
#include "core/sweep.h"
#include "core/template.h"

static json_t *read_words(const char *setting, const struct node *value, struct error *err)
{
    AUTO_NODE *map = node_new(NODE_MAP, NULL, value->where);
    AUTO_STRVEC words = {0};

    if (text_equal(setting, KEY(cases)) && text_ends_with(value->text, ".csv") &&
        !strchr(value->text, '='))
        return node_refuse(value, err, "a table is given on the command line, as --cases %s",
                           value->text);
    strvec_split(&words, value->text, ' ');
    for (size_t i = 0; i < words.count; i++) {
        char *equals = strchr(words.items[i], '=');
        if (!equals && *words.items[i])
            return node_refuse(value, err,
                               "%s takes names and values, as in {opt: sgd, lr: 0.1}, "
                               "or as a flag 'opt=sgd lr=0.1'",
                               setting);
        if (!equals)
            continue;
        *equals = '\0';
        node_add(map, node_new(NODE_TEXT, words.items[i], value->where));
        node_add(map, node_new(NODE_TEXT, equals + 1, value->where));
    }
    return params_read(map, err);
}

json_t *cases_read(const char *setting, const struct node *value, struct error *err)
{
    AUTO_JSON *list = json_array();

    for (size_t i = 0; i < (value->kind == NODE_LIST ? value->count : 1); i++) {
        const struct node *item = value->kind == NODE_LIST ? value->children[i] : value;
        if (item->kind != NODE_MAP && item->kind != NODE_TEXT)
            return node_refuse(item, err, "each item of %s is a map, as in {opt: sgd, lr: 0.1}",
                               setting);
        json_t *one =
            item->kind == NODE_MAP ? params_read(item, err) : read_words(setting, item, err);
        if (!one)
            return NULL;
        json_array_append_new(list, one);
    }
    return TAKE(list);
}

static void add_values(json_t *all, const json_t *items)
{
    size_t i;
    json_t *item;

    json_array_foreach (items, i, item)
        if (!json_is_string(item) || !json_array_size(all) ||
            !sweep_has(all, json_string_value(item)))
            json_array_append(all, item);
}

static void list_names(const json_t *cases, struct strvec *names)
{
    const char *name;
    json_t *items;

    for (size_t i = 0; i < json_array_size(cases); i++)
        json_object_foreach (json_array_get(cases, i), name, items)
            strvec_add_unique(names, name);
}

void cases_declare(const json_t *settings, json_t *params)
{
    const json_t *cases = spec_cases(settings);
    /* It counts as a value, so that a name which only some runs have counts as swept. */
    AUTO_JSON *absent = json_words(WORDS(""));
    AUTO_STRVEC names = {0};

    list_names(cases, &names);
    for (const char *const *name = strvec_words(&names); *name; name++) {
        json_t *all = json_array();
        for (size_t i = 0; i < json_array_size(cases); i++)
            add_values(all, json_object_get(json_array_get(cases, i), *name)
                                ?: json_object_get(params, *name) ?: absent);
        json_object_set_new(params, *name, all);
    }
}

/* What the stages have, put together. */
struct collected {
    json_t *lists;    /* Of cases; each different one once. */
    json_t *defaults; /* The parameters as they are declared beside those. */
    json_t *params;   /* All that the runs get. */
    json_t *without;
    json_t *zip;
    const char *cases_place;
    const char *without_place;
};

static void collected_free(struct collected *all)
{
    json_decref(all->lists);
    json_decref(all->defaults);
    json_decref(all->params);
    json_decref(all->without);
    json_decref(all->zip);
}

static void collect_stage(struct collected *all, const json_t *layers, const json_t *places)
{
    AUTO_JSON *declared = layers_declared(layers);
    AUTO_JSON *settings = layers_merge(layers, NULL);
    json_t *cases = spec_cases(settings);
    bool is_new = json_array_size(cases) && !SPEC_HAS(settings, samples);

    json_object_update(all->defaults, spec_params(declared));
    json_object_update(all->params, spec_params(settings));
    json_array_extend(all->without, spec_without(settings));
    json_array_extend(all->zip, spec_zip(settings));
    for (size_t i = 0; i < json_array_size(all->lists); i++)
        is_new = is_new && !json_equal(cases, json_array_get(all->lists, i));
    if (is_new)
        json_array_append(all->lists, cases);
    all->cases_place = json_get_text_or(places, KEY(cases), all->cases_place);
    all->without_place = json_get_text_or(places, KEY(without), all->without_place);
}

/* Each of `cases` with each of `list`, whose names then have a value or null in every one. */
static json_t *cross(const json_t *cases, const json_t *list, const json_t *defaults)
{
    json_t *crossed = json_array();
    AUTO_STRVEC names = {0};

    list_names(list, &names);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        for (size_t j = 0; j < json_array_size(list); j++) {
            json_t *one = json_copy(json_array_get(cases, i));
            for (const char *const *name = strvec_words(&names); *name; name++)
                json_object_set(one, *name,
                                json_object_get(json_array_get(list, j), *name)
                                    ?: json_object_get(one, *name)
                                    ?: json_object_get(defaults, *name) ?: json_null());
            json_array_append_new(crossed, one);
        }
    }
    return crossed;
}

static int check_without(const struct collected *all, struct error *err)
{
    AUTO_STRVEC known = {0};
    AUTO_STRVEC names = {0};

    json_get_keys(all->params, &known);
    list_names(all->without, &names);
    for (size_t i = 0; i < json_array_size(all->without); i++)
        if (!json_object_size(json_array_get(all->without, i)))
            return error_usage(err, "%s: an empty item of without would leave out every run",
                               all->without_place);
    for (const char *const *name = strvec_words(&names); *name; name++) {
        AUTO_FREE char *advice = suggestion(*name, strvec_words(&known));
        if (!strvec_has(&known, *name))
            return error_usage(err, "%s: without names '%s', which is not a parameter%s",
                               all->without_place, *name, advice);
    }
    return 0;
}

static int check_cases(const struct collected *all, const json_t *cases, const json_t *stages,
                       struct error *err)
{
    AUTO_STRBUF text = {0};
    const char *name;
    json_t *items;

    json_write(&text, stages);
    for (size_t i = 0; i < json_array_size(all->zip); i++)
        if (json_object_get(json_array_get(cases, 0), json_text_at(all->zip, i)))
            return error_usage(err,
                               "%s: '%s' is zipped, so no case can set it; cases pair values "
                               "by themselves",
                               all->cases_place, json_text_at(all->zip, i));
    for (size_t i = 0; i < json_array_size(cases); i++)
        json_object_foreach (json_array_get(cases, i), name, items)
            if (json_is_null(items) && template_places(text.data, name))
                return error_usage(err,
                                   "%s: a case has no '%s', but {%s} needs a value; give it "
                                   "one there, or a default under params",
                                   all->cases_place, name, name);
    return 0;
}

/* Sets the "cases" of `sweep`, and their "label". */
static int settle_cases(json_t *sweep, const json_t *stages, const struct collected *all,
                        struct error *err)
{
    const json_t *flags =
        json_object_get(json_array_get(stages, json_array_size(stages) - 1), "flags");
    AUTO_JSON *cases = json_pack("[{}]");
    AUTO_JSON *given = json_object();
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < json_array_size(all->lists); i++) {
        const json_t *list = json_array_get(all->lists, i);
        if (json_array_size(cases) * json_array_size(list) > MOST_CASES)
            return error_usage(err,
                               "%s: a sweep has at most %d cases; list such jobs with --commands",
                               all->cases_place, MOST_CASES);
        AUTO_JSON *earlier = cases;
        cases = cross(earlier, list, all->defaults);
        list_names(list, &names);
    }
    for (const char *const *name = strvec_words(&names); *name; name++)
        json_object_set(given, *name, json_object_get(spec_params(flags), *name));
    json_set_text(sweep, "label", strvec_words(&names)[0]);
    json_object_set_new(sweep, "cases", cases_with(cases, strvec_words(&names)[0], given));
    return check_cases(all, json_object_get(sweep, "cases"), stages, err);
}

/* A search draws one of its cases, so they stay with its stage, and are not laid out. */
static int settle_drawn_cases(json_t *layers, const json_t *stages, const struct collected *all,
                              const json_t *places, struct error *err)
{
    AUTO_JSON *settings = layers_merge(layers, NULL);
    AUTO_JSON *drawn = json_object();

    if (!SPEC_HAS(settings, samples) || !json_array_size(spec_cases(settings)))
        return 0;
    AUTO_JSON *lists = json_pack("[O]", spec_cases(settings));
    struct collected own = {lists, all->defaults, .zip = all->zip,
                            .cases_place = json_get_text_or(places, KEY(cases), "cases")};
    if (settle_cases(drawn, stages, &own, err) < 0)
        return -1;
    return json_object_set(json_ensure_object(layers, "flow"), KEY(cases), spec_cases(drawn));
}

int cases_collect(json_t *head, const json_t *places, struct error *err)
{
    const json_t *stages = json_object_get(head, "stages");
    CLEANUP(collected_free)
    struct collected all = {json_array(), json_object(), json_object(), json_array(),
                            json_array(), "cases",       "without"};

    for (size_t i = 0; i < json_array_size(stages); i++)
        collect_stage(&all, json_array_get(stages, i), json_array_get(places, i));
    if (json_array_size(all.without))
        json_object_set(json_ensure_object(head, "sweep"), "without", all.without);
    if (check_without(&all, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (settle_drawn_cases(json_array_get(stages, i), stages, &all, json_array_get(places, i),
                               err) < 0)
            return -1;
    return json_array_size(all.lists)
               ? settle_cases(json_ensure_object(head, "sweep"), stages, &all, err)
               : 0;
}
