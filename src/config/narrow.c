#include "config/narrow.h"

#include <inttypes.h>

#include "config/search_check.h"
#include "core/search.h"
#include "core/spec.h"

struct ranges jobs_of_runs(const struct plan *plan, const struct ranges *runs)
{
    AUTO_FREE bool *is_used = xcalloc(plan->job_count + 1, sizeof *is_used);
    struct ranges jobs = {0};

    RANGES_FOREACH (runs, index)
        is_used[plan_job_of(plan, index)] = true;
    for (size_t job = 0; job <= plan->job_count; job++)
        if (is_used[job])
            ranges_add(&jobs, (long)job);
    return jobs;
}

/* The different ones, each as a case: every name has a list of one value. */
static json_t *points_of(const struct plan *old, const struct ranges *runs, struct error *err)
{
    AUTO_JSON *points = json_array();
    AUTO_JSON *seen = json_object();
    const char *name;
    json_t *value;

    RANGES_FOREACH (runs, index) {
        if (plan_lacks_point(old, index))
            return error_usage(err,
                               "run %ld.%ld has never started, so it has no parameters to repeat",
                               old->id, index),
                   NULL;
        AUTO_JSON *params = plan_run_params(old, index);
        AUTO_FREE char *key = xformat("%" PRIx64, params_key(params));
        if (json_object_get(seen, key))
            continue;
        json_set_bool(seen, key, true);
        json_t *point = json_object();
        json_object_foreach (params, name, value)
            json_object_set_new(point, name, json_pack("[O]", value));
        json_array_append_new(points, point);
    }
    return TAKE(points);
}

/* Takes what all the points agree in out of them. */
static json_t *take_common(json_t *points)
{
    json_t *common = json_copy(json_array_get(points, 0));
    const char *name;
    json_t *items;
    void *next;

    for (size_t i = 1; i < json_array_size(points); i++)
        json_object_foreach_safe(
            common, next, name,
            items) if (!json_equal(items, json_object_get(json_array_get(points, i), name)))
            json_object_del(common, name);
    for (size_t i = 0; i < json_array_size(points); i++)
        json_object_foreach (common, name, items)
            json_object_del(json_array_get(points, i), name);
    return common;
}

/* It is still ranked, so that it has a best run. */
static void end_search(json_t *flags, const json_t *settings)
{
    search_leave_out(flags);
    for (const char *const *key = WORDS(KEY(minimize), KEY(maximize)); *key; key++) {
        json_object_del(flags, *key);
        json_object_set(flags, *key, json_object_get(settings, *key));
    }
}

int layers_narrow(json_t *layers, const struct plan *old, const struct ranges *runs,
                  struct error *err)
{
    AUTO_JSON *points = points_of(old, runs, err);
    AUTO_RANGES jobs = jobs_of_runs(old, runs);
    AUTO_JSON *settings = layers_merge(layers, NULL);
    json_t *flags = json_ensure_object(layers, "flags");
    json_t *task = json_ensure_object(layers, "task");
    AUTO_JSON *typed = json_incref(spec_params(flags));
    const char *name;
    json_t *value;

    if (!points)
        return -1;
    if (ranges_size(&jobs) * (long)json_array_size(points) > ranges_size(runs))
        return error_usage(err, "those runs are of several listed jobs, and not with the same "
                                "parameters for each; take one job's at a time");
    AUTO_JSON *common = take_common(points);
    json_object_foreach (layers, name, value)
        for (const char *const *key = WORDS(KEY(params), KEY(cases), KEY(without), KEY(zip)); *key;
             key++)
            json_object_del(value, *key);
    json_object_foreach (common, name, value) {
        json_object_set(json_ensure_object(task, KEY(params)), name, value);
        /* Only what the flags had set may outrank per_host. */
        if (json_object_get(typed, name))
            json_object_set(json_ensure_object(flags, KEY(params)), name, value);
    }
    if (json_array_size(points) > 1)
        json_object_set(task, KEY(cases), points);
    if (search_has_study(settings))
        end_search(flags, settings);
    return 0;
}
