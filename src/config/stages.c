#include "config/stages.h"

#include <string.h>

#include "base/text.h"
#include "config/cases.h"
#include "core/command.h"
#include "core/pipeline.h"
#include "core/plan.h"
#include "core/settings.h"
#include "core/space.h"

enum {
    MOST_STAGES = 200
};

static int visit(const struct config *config, const char *name, struct strvec *path,
                 struct strvec *order, struct error *err)
{
    const struct layer *task = named_layers_find(&config->tasks, name);
    bool is_cycle = strvec_has(path, name);

    strvec_add(path, name);
    if (is_cycle || path->count + order->count > MOST_STAGES) {
        AUTO_FREE char *chain = strvec_join(path, " -> ");
        return error_usage(err, "%s: %s",
                           is_cycle ? "tasks need one another in a cycle" : "too many stages",
                           chain);
    }
    for (const char *const *key = WORDS(KEY(needs), KEY(gather)); *key; key++) {
        const json_t *list = json_object_get(task->values, *key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const char *needed = json_text_at(list, i);
            if (!named_layers_find(&config->tasks, needed)) {
                AUTO_STRVEC names = {0};
                named_layers_names(&config->tasks, &names);
                AUTO_FREE char *advice = suggestion(needed, strvec_words(&names));
                return error_usage(err, "%s: there is no task '%s'%s",
                                   json_get_text(task->places, *key), needed, advice);
            }
            if (!strvec_has(order, needed) && visit(config, needed, path, order, err) < 0)
                return -1;
        }
    }
    strvec_remove(path, path->count - 1);
    strvec_add(order, name);
    return 0;
}

int stages_order(const struct config *config, const char *task, struct strvec *order,
                 struct error *err)
{
    AUTO_STRVEC path = {0};

    AUTO_JSON *variables = json_object();

    if (visit(config, task, &path, order, err) < 0)
        return -1;
    for (size_t i = 0; i + 1 < order->count; i++) {
        AUTO_FREE char *variable = needs_variable(order->items[i], strlen(order->items[i]));
        if (json_object_get(variables, variable))
            return error_usage(err, "tasks '%s' and '%s' would share $%s; rename one",
                               json_get_text(variables, variable), order->items[i], variable);
        json_set_text(variables, variable, order->items[i]);
    }
    return 0;
}

json_t *stages_shared_flags(const json_t *flags, const json_t *task)
{
    json_t *shared = json_object();

    for (const struct setting *setting = setting_table; setting->name; setting++)
        if ((setting->traits & OF_CODE) ||
            words_find(WORDS(KEY(params), KEY(zip), KEY(without), KEY(env), KEY(max_parallel),
                             KEY(runs_dir), KEY(profile), KEY(backend), KEY(host), KEY(send_env),
                             KEY(share_code), KEY(writable), KEY(workers), KEY(slots),
                             KEY(worker_time)),
                       setting->name) >= 0)
            json_object_set(shared, setting->name, json_object_get(flags, setting->name));
    /* A stage that says where it runs stays there. */
    if (SPEC_HAS(task, profile)) {
        json_object_del(shared, KEY(profile));
        json_object_del(shared, KEY(backend));
    }
    return shared;
}

static json_t *declared_params(const json_t *layers)
{
    AUTO_JSON *settings = layers_declared(layers);
    json_t *params = json_copy(json_ensure_object(settings, KEY(params)));
    cases_declare(settings, params);
    return params;
}

/* By the tasks alone. */
static void list_declared(const json_t *layers, struct strvec *names)
{
    AUTO_JSON *written = json_copy((json_t *)layers);

    json_object_del(written, "flags");
    AUTO_JSON *params = declared_params(written);
    json_get_keys(params, names);
}

/*
 * The stage that takes the parameters which no task declares, or NULL. It is the first one that
 * passes them on, since its program knows its own names.
 */
static const json_t *open_stage(const json_t *stages)
{
    for (size_t i = 0; i < json_array_size(stages); i++) {
        AUTO_JSON *layers = json_copy(json_array_get(stages, i));
        /* Every stage has the command line's parameters, but they speak only for the last. */
        if (i + 1 < json_array_size(stages))
            json_object_del(layers, "flags");
        AUTO_JSON *settings = layers_merge(layers, NULL);
        if (passing_of(settings) != PASS_NOT)
            return json_array_get(stages, i);
    }
    return NULL;
}

/* A misspelt parameter would otherwise run the whole sweep on the default value. */
int stages_check_declared(const json_t *stages, const json_t *given, struct error *err)
{
    const char *task = json_get_text(json_array_get(stages, json_array_size(stages) - 1), "name");
    AUTO_STRVEC declared = {0};
    const char *name;
    json_t *items;

    if (!task || open_stage(stages))
        return 0;
    AUTO_JSON *params = json_copy(spec_params(given)) ?: json_object();
    cases_declare(given, params);
    for (size_t i = 0; i < json_array_size(stages); i++)
        list_declared(json_array_get(stages, i), &declared);
    json_object_foreach (params, name, items) {
        if (strvec_has(&declared, name))
            continue;
        AUTO_FREE char *advice = suggestion(name, strvec_words(&declared));
        if (setting_find(name)) {
            AUTO_FREE char *flag = setting_flag(name);
            string_replace(&advice, xformat("; did you mean %s?", flag));
        }
        return error_usage(err, "task '%s' has no parameter '%s'%s", task, name,
                           *advice ? advice : "; declare it under params, or set pass_as");
    }
    return 0;
}

void stages_place_cases(json_t *stages)
{
    size_t last = json_array_size(stages) - 1;
    json_t *given = json_object_get(json_array_get(stages, last), "flags");
    const json_t *open = open_stage(stages);
    AUTO_JSON *columns = json_object();

    cases_declare(given, columns);
    for (size_t i = 0; json_object_size(columns) && i < last; i++) {
        json_t *layers = json_array_get(stages, i);
        AUTO_STRVEC declared = {0};
        bool takes_them = layers == open;
        list_declared(layers, &declared);
        for (size_t j = 0; j < declared.count; j++)
            takes_them = takes_them || json_object_get(columns, declared.items[j]);
        if (takes_them) {
            json_object_set(json_ensure_object(layers, "flags"), KEY(cases), spec_cases(given));
            json_object_del(given, KEY(cases));
            return;
        }
    }
}

/* A name has one meaning in a submission: the flags', else a sweep's, else the latest stage's. */
static json_t *common_values(const json_t *stages, json_t *zip)
{
    json_t *values = json_object();
    const char *name;
    json_t *items;
    size_t i;
    json_t *layers;

    json_array_foreach (stages, i, layers) {
        AUTO_JSON *declared = declared_params(layers);
        AUTO_JSON *settings = layers_merge(layers, NULL);
        json_object_foreach (declared, name, items)
            if (space_takes(items) || !space_takes(json_object_get(values, name)))
                json_object_set(values, name, items);
        json_array_extend(zip, spec_zip(settings));
    }
    json_object_update(
        values, json_object_get(json_object_get(json_array_get(stages, i - 1), "flags"), "params"));
    return values;
}

const json_t *stages_find(const json_t *stages, const char *name)
{
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (text_equal(json_get_text(json_array_get(stages, i), "name"), name))
            return json_array_get(stages, i);
    return NULL;
}

/* The names that reach a stage, as the keys of `own`. */
static int take_from_earlier(const json_t *stages, const json_t *layers, json_t *own,
                             struct error *err)
{
    AUTO_JSON *settings = layers_merge(layers, NULL);
    const char *name;
    json_t *items;

    for (const char *const *key = WORDS(KEY(gather), KEY(needs)); *key; key++) {
        const json_t *list = json_object_get(settings, *key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *earlier = stages_find(stages, json_text_at(list, i));
            AUTO_JSON *theirs = layers_merge(earlier, NULL);
            if (!earlier || earlier == layers)
                return error_usage(
                    err, "%s belongs in a task, not in defaults, a profile or a listed job", *key);
            if (platform_of(theirs)->is_cluster && !platform_of(settings)->is_cluster)
                return error_usage(err,
                                   "task '%s' runs on this machine but needs '%s', which runs on "
                                   "%s, and nothing stays here to start it; run it on %s too",
                                   json_get_text(layers, "name"), json_text_at(list, i),
                                   platform_of(theirs)->title, platform_of(theirs)->title);
            json_object_foreach (spec_params(theirs), name, items) {
                if (text_equal(*key, KEY(gather)) && parameter_varies(theirs, name, items))
                    json_object_del(own, name);
                else
                    json_object_set(own, name, items);
            }
        }
    }
    return 0;
}

/* The task keeps it to itself: it declares it, and would not get it by pass_as. */
static bool is_claimed(const json_t *stages, const char *name)
{
    for (size_t i = 0; i < json_array_size(stages); i++) {
        AUTO_JSON *declared = declared_params(json_array_get(stages, i));
        AUTO_JSON *settings = layers_declared(json_array_get(stages, i));
        if (json_object_get(declared, name) &&
            (passing_of(settings) == PASS_NOT || command_places(settings, name)))
            return true;
    }
    return false;
}

/* Its declared parameters, and for the open stage the command line's that no task has claimed. */
static json_t *own_params(const json_t *stages, const json_t *layers, const json_t *open)
{
    json_t *own = declared_params(layers);
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(json_object_get(layers, "flags")), name, items)
        if (layers == open && !is_claimed(stages, name))
            json_object_set(own, name, items);
    return own;
}

static int check_folder_names(const json_t *stages, const json_t *values, struct error *err)
{
    for (size_t i = 0; i + 1 < json_array_size(stages); i++) {
        const char *task = json_get_text(json_array_get(stages, i), "name");
        AUTO_FREE char *name = xformat("%s.dir", task);
        if (json_object_get(values, name))
            return error_usage(err,
                               "'%s' stands for the folder of task '%s', so it cannot be a "
                               "parameter too; rename the task, or write ++%s",
                               name, task, name);
    }
    return 0;
}

/* A lone stage needs a flow only for the names that its cases bring. */
static int flow_alone(json_t *layers, json_t *values)
{
    AUTO_JSON *settings = layers_merge(layers, NULL);

    if (json_array_size(spec_cases(settings)))
        json_object_set_new(layers, "flow", json_pack("{sO}", KEY(params), values));
    return 0;
}

/* No job can wait for a run in a worker, so on a cluster all stages are in workers or none is. */
static int share_workers(json_t *stages, struct error *err)
{
    long workers = 0;
    size_t in_jobs = 0;
    size_t in_allocation = 0;
    size_t i;
    json_t *layers;

    json_array_foreach (stages, i, layers) {
        AUTO_JSON *settings = layers_merge(layers, NULL);
        in_allocation += platform_of(settings)->is_enclosing;
        if (!platform_of(settings)->is_cluster || platform_of(settings)->is_enclosing)
            continue;
        in_jobs++;
        workers = MAX(workers, spec_workers(settings));
    }
    if (in_allocation && in_jobs)
        return error_usage(err, "some tasks of this pipeline run in this allocation and others in "
                                "jobs of their own; give them one profile");
    json_array_foreach (stages, i, layers)
        if (workers && in_jobs > 1)
            json_set_long(json_ensure_object(layers, "resolved"), KEY(workers), workers);
    return 0;
}

int stages_flow(json_t *stages, struct error *err)
{
    const json_t *open = open_stage(stages);
    AUTO_JSON *zip = json_array();
    AUTO_JSON *values = common_values(stages, zip);
    const char *name;
    json_t *items;
    size_t i;
    json_t *layers;

    if (share_workers(stages, err) < 0)
        return -1;
    json_array_foreach (stages, i, layers) {
        AUTO_JSON *declared = own_params(stages, layers, open);
        AUTO_JSON *own = json_copy(declared);
        AUTO_JSON *inherited = json_array();
        if (take_from_earlier(stages, layers, own, err) < 0)
            return -1;
        if (json_array_size(stages) == 1)
            return flow_alone(layers, values);
        json_t *flow = json_pack("{s{}s[]}", "params", "zip");
        json_object_set_new(layers, "flow", flow);
        json_object_foreach (values, name, items) {
            if (json_object_get(own, name))
                json_object_set(spec_params(flow), name, items);
            if (json_object_get(own, name) && !json_object_get(declared, name))
                json_array_append_new(inherited, json_text(name));
        }
        if (open && json_array_size(inherited))
            json_object_set(flow, KEY(inherited), inherited);
        for (size_t j = 0; j < json_array_size(zip); j++)
            if (json_object_get(own, json_text_at(zip, j)) ||
                !json_object_get(values, json_text_at(zip, j)))
                json_array_append(spec_zip(flow), json_array_get(zip, j));
    }
    return check_folder_names(stages, values, err);
}
