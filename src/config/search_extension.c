#include "config/search_extension.h"

#include "base/text.h"
#include "config/search_check.h"
#include "core/layout.h"
#include "core/pipeline.h"
#include "core/space.h"
#include "core/spec.h"

enum {
    MOST_GIVEN_POINTS = 1000
};

const struct stage *searched_stage(const struct plan *plan)
{
    for (size_t i = plan->stage_count; i-- > 0;)
        if (SPEC_HAS(plan->stages[i].settings, samples))
            return &plan->stages[i];
    return NULL;
}

static json_t *block_of(const struct plan *plan, const struct stage *stage)
{
    json_t *block = json_pack("{sI}", "stage", (json_int_t)(stage - plan->stages));

    for (const char *const *key =
             WORDS(KEY(params), KEY(zip), KEY(samples), KEY(cases), KEY(mean_over));
         *key; key++)
        json_object_set(block, *key, json_object_get(stage->settings, *key));
    return block;
}

/* Where all cases lack it, the value would silently go to no run. */
static bool keep_cases_with(json_t *cases, const char *name, bool only_those)
{
    bool is_taken = false;

    for (size_t i = json_array_size(cases); i-- > 0;) {
        bool lacks = json_is_null(json_object_get(json_array_get(cases, i), name));
        is_taken = is_taken || !lacks;
        if (lacks && only_those)
            json_array_remove(cases, i);
    }
    return is_taken;
}

static int change_cases(json_t *block, const json_t *changes, const json_t *given, bool is_point,
                        struct error *err)
{
    json_t *first = json_array_get(spec_cases(block), 0);
    AUTO_JSON *in_cases = json_object();
    const char *name;
    json_t *items;

    if (!first)
        return 0;
    json_object_foreach (first, name, items)
        json_object_set(in_cases, name, json_object_get(changes, name));
    json_t *cases =
        cases_with(spec_cases(block), json_object_iter_key(json_object_iter(first)), in_cases);
    json_object_set_new(block, KEY(cases), cases);
    json_object_foreach ((json_t *)given, name, items)
        if (!keep_cases_with(cases, name, is_point))
            return error_usage(err, "no case has '%s' along with the other values", name);
    return 0;
}

/* `changes` are all that differ from the stage's parameters, and `given` those that are new. */
static json_t *draws_with(const struct plan *plan, const struct stage *stage, long samples,
                          const json_t *changes, const json_t *given, struct error *err)
{
    AUTO_JSON *block = block_of(plan, stage);
    AUTO_JSON *settings = layers_merge(stage->layers, NULL);
    json_t *params = json_copy(spec_params(block));

    json_object_update(params, (json_t *)changes);
    json_object_set_new(block, KEY(params), params);
    json_set_long(block, KEY(samples), MAX(samples, 1));
    if (change_cases(block, changes, given, !samples, err) < 0)
        return NULL;
    json_object_update(settings, block);
    int draws = search_check_space(settings, err);
    if (!draws && samples)
        error_usage(err, "that leaves nothing to draw; to try one point, drop --samples");
    return draws > 0 || (!draws && !samples) ? TAKE(block) : NULL;
}

static json_t *changes_so_far(const struct plan *plan)
{
    json_t *changes = json_object();
    size_t i;
    json_t *growth;

    json_array_foreach (json_object_get(plan->head, "grown"), i, growth)
        json_object_update(changes, json_object_get(growth, "ranges"));
    return changes;
}

static int add_points(json_t *blocks, const struct plan *plan, const struct stage *stage,
                      const json_t *given, struct error *err)
{
    AUTO_JSON *grid = json_pack("{sO}", "params", given);
    AUTO_RUN_TABLE points = {0};
    const char *name;
    json_t *value;

    if (!run_table_add(&points, 0, grid, 1) || points.size > MOST_GIVEN_POINTS)
        return error_usage(err, "that is over %d points; add --samples N to draw from them",
                           MOST_GIVEN_POINTS);
    for (long index = 1; index <= points.size; index++) {
        AUTO_JSON *point = run_table_params(&points, index);
        AUTO_JSON *changes = changes_so_far(plan);
        json_object_foreach (point, name, value) {
            if (is_distribution(json_string_value(value)))
                return error_usage(err, "add --samples N, the number to draw from %s=%s", name,
                                   json_string_value(value));
            json_object_set_new(changes, name, json_pack("[O]", value));
        }
        if (json_array_append_new(blocks, draws_with(plan, stage, 0, changes, given, err)) < 0)
            return -1;
    }
    return 0;
}

static int check_names(const struct plan *plan, const struct stage *stage, const json_t *given,
                       struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)given, name, items) {
        if (json_has_text(spec_mean_over(stage->settings), name))
            return error_usage(err,
                               "every point of submission %ld is judged over the same values of "
                               "'%s'; for others, submit anew with --learn-from %ld",
                               plan->id, name, plan->id);
        for (const struct stage *other = plan->stages; other < plan->stages + plan->stage_count;
             other++)
            if (other != stage && json_object_get(spec_params(other->settings), name))
                return error_usage(err,
                                   "task '%s' has '%s', and extend changes only what the search "
                                   "has to itself; use rerun",
                                   stage_task(other), name);
    }
    return 0;
}

static void add_later_stages(json_t *blocks, const struct plan *plan, size_t searched)
{
    AUTO_FREE bool *grows = xcalloc(plan->stage_count, sizeof *grows);

    grows[searched] = true;
    for (size_t own = searched + 1; own < plan->stage_count; own++) {
        for (size_t i = searched; i < own; i++)
            for (const char *const *key = WORDS(KEY(needs), KEY(gather)); grows[i] && *key; key++)
                grows[own] = grows[own] || stage_names(&plan->stages[own], *key, &plan->stages[i]);
        AUTO_JSON *block = block_of(plan, &plan->stages[own]);
        json_set_bool(block, "afresh", true);
        if (grows[own])
            json_array_append(blocks, block);
    }
}

json_t *search_extension(const struct plan *plan, long samples, const json_t *given,
                         struct error *err)
{
    const struct stage *stage = searched_stage(plan);
    AUTO_JSON *changes = changes_so_far(plan);
    AUTO_JSON *blocks = json_array();

    if (!stage)
        return error_usage(err, "submission %ld is a grid, not a search; give the values to add",
                           plan->id),
               NULL;
    json_object_update(changes, (json_t *)given);
    if (check_names(plan, stage, given, err) < 0 ||
        (samples
             ? json_array_append_new(blocks, draws_with(plan, stage, samples, changes, given, err))
             : add_points(blocks, plan, stage, given, err)) < 0)
        return NULL;
    add_later_stages(blocks, plan, (size_t)(stage - plan->stages));
    return json_pack("{sIsOsO*}", "first", (json_int_t)plan->run_count + 1, "blocks", blocks,
                     "ranges", samples ? given : NULL);
}
