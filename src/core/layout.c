#include "core/layout.h"

#include <inttypes.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "core/spec.h"
#include "core/sweep.h"

static const json_t *sweep_part(const struct plan *plan, const char *key)
{
    return json_object_get(json_object_get(plan->head, "sweep"), key);
}

static bool has_member(const json_t *list, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), wanted))
            return true;
    return false;
}

static bool is_labelled(const json_t *one, const char *label, const char *value)
{
    const json_t *items = json_object_get(one, label);

    return json_is_array(items) && sweep_has(items, value);
}

/* Those of the label's `values` that are meant for case `one`. */
static json_t *labels_for(const json_t *one, const json_t *cases, const char *label,
                          const json_t *values)
{
    json_t *items = json_array();

    for (long position = 0; position < sweep_value_count(values); position++) {
        AUTO_FREE char *value = sweep_value_at(values, position);
        bool is_known = false;
        for (size_t i = 0; i < json_array_size(cases); i++)
            is_known = is_known || is_labelled(json_array_get(cases, i), label, value);
        if (!is_known || is_labelled(one, label, value))
            json_array_append_new(items, json_text(value));
    }
    return items;
}

json_t *cases_with(const json_t *cases, const char *label, const json_t *given)
{
    json_t *changed = json_array();
    const char *name;
    json_t *items;
    size_t i;
    json_t *one;

    json_array_foreach (cases, i, one) {
        AUTO_JSON *copy = json_copy(one);
        bool is_wanted = true;
        json_object_foreach ((json_t *)given, name, items) {
            AUTO_JSON *own =
                text_equal(name, label) ? labels_for(one, cases, label, items) : json_incref(items);
            is_wanted = is_wanted && json_array_size(own);
            if (!json_is_null(json_object_get(one, name)))
                json_object_set(copy, name, own);
        }
        if (is_wanted && !has_member(changed, copy))
            json_array_append(changed, copy);
    }
    return changed;
}

json_t *plan_extensions(const struct plan *plan)
{
    json_t *all = json_array();
    size_t i;
    json_t *growth;

    json_array_extend(all, (json_t *)sweep_part(plan, "extensions"));
    json_array_foreach (json_object_get(plan->head, "grown"), i, growth)
        json_array_append(all, json_object_get(growth, "given"));
    return all;
}

/* The stages are the plan's own, or stand in for them until it is indexed. */
struct layout {
    const struct plan *plan;
    const struct stage *stages;
    size_t stage_count;
    const json_t *extensions;
    json_t *cases;
    json_t *blocks;
};

static void layout_free(struct layout *layout)
{
    json_decref(layout->cases);
    json_decref(layout->blocks);
}

static struct layout layout_begin(const struct plan *plan, const struct stage *stages,
                                  size_t stage_count, const json_t *extensions)
{
    const char *label = json_string_value(sweep_part(plan, "label"));
    json_t *cases = json_copy((json_t *)sweep_part(plan, KEY(cases))) ?: json_pack("[{}]");

    for (size_t i = 0; i < json_array_size(extensions); i++) {
        AUTO_JSON *more = cases_with(cases, label, json_array_get(extensions, i));
        for (size_t j = 0; j < json_array_size(more); j++)
            if (!has_member(cases, json_array_get(more, j)))
                json_array_append(cases, json_array_get(more, j));
    }
    return (struct layout){plan, stages, stage_count, extensions, cases, json_array()};
}

static const json_t *values_in(const struct stage *stage, const char *name)
{
    return json_object_get(spec_params(stage->settings), name);
}

static bool became_swept(const struct layout *layout, const char *name, const json_t *items)
{
    AUTO_FREE char *only = sweep_value_at(items, 0);

    for (size_t i = 0; i < json_array_size(layout->extensions); i++) {
        const json_t *more = json_object_get(json_array_get(layout->extensions, i), name);
        if (more && (sweep_value_count(more) > 1 || !sweep_has(more, only)))
            return true;
    }
    return false;
}

/* By stage: a parameter with one value passes through `gather`, but not once it is swept. */
static bool *stages_past_gather(const struct layout *layout, const char *name)
{
    bool *is_past = xcalloc(layout->stage_count, sizeof *is_past);

    for (size_t own = 0; own < layout->stage_count; own++) {
        const struct stage *stage = &layout->stages[own];
        bool is_passed_on = false;
        for (size_t i = 0; i < own; i++) {
            const struct stage *earlier = &layout->stages[i];
            bool needs = values_in(earlier, name) && stage_names(stage, KEY(needs), earlier);
            bool gathers = values_in(earlier, name) && stage_names(stage, KEY(gather), earlier);
            is_passed_on = is_passed_on || (needs && !is_past[i]);
            is_past[own] = is_past[own] || needs || gathers;
        }
        is_past[own] = is_past[own] && !is_passed_on;
    }
    return is_past;
}

static json_t *stage_values(const struct layout *layout, size_t stage)
{
    json_t *params = json_object();
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(layout->stages[stage].settings), name, items) {
        AUTO_FREE bool *is_past = stages_past_gather(layout, name);
        if (!is_past[stage] || !became_swept(layout, name, items))
            json_object_set(params, name, items);
    }
    return params;
}

static json_t *grid_of(const struct layout *layout, size_t stage, const json_t *values,
                       const json_t *one)
{
    json_t *grid = json_pack("{sIs{}}", "stage", (json_int_t)stage, "params");
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)values, name, items)
        if (!json_is_null(json_object_get(one, name)))
            json_object_set(json_object_get(grid, "params"), name,
                            json_object_get(one, name) ?: items);
    json_object_set(grid, "zip", spec_zip(layout->stages[stage].settings));
    return grid;
}

static bool is_left_out(const json_t *without, const struct run_table *table, long index)
{
    AUTO_JSON *params = json_array_size(without) ? run_table_params(table, index) : NULL;
    const char *name;
    json_t *items;

    for (size_t i = 0; i < json_array_size(without); i++) {
        bool matches = true;
        json_object_foreach (json_array_get(without, i), name, items)
            matches = matches && json_get_text(params, name) &&
                      sweep_has(items, json_get_text(params, name));
        if (matches)
            return true;
    }
    return false;
}

/* Adds `step` to the point's count, and gives the result. */
static long tally_point(json_t *counts, uint64_t point, long step)
{
    AUTO_FREE char *key = xformat("%" PRIx64, point);
    long count = json_get_long(counts, key) + step;

    json_set_long(counts, key, count);
    return count;
}

/* Points are counted, because a value that is listed twice asks for two runs. */
static int keep_new_points(struct layout *layout, json_t *grid, json_t *have, struct error *err)
{
    AUTO_RUN_TABLE table = {0};
    AUTO_JSON *wanted = json_object();
    AUTO_RANGES kept = {0};

    if (!run_table_add(&table, 0, grid, 1))
        return error_usage(err, "this sweep has more than %d runs; narrow its ranges",
                           SWEEP_MAX_RUNS);
    AUTO_FREE uint64_t *keys = run_block_keys(table.blocks);
    for (long cell = 0; cell < table.size; cell++) {
        if (tally_point(wanted, keys[cell], 1) <= tally_point(have, keys[cell], 0) ||
            is_left_out(sweep_part(layout->plan, KEY(without)), &table, cell + 1))
            continue;
        tally_point(have, keys[cell], 1);
        ranges_add(&kept, cell);
    }
    AUTO_FREE char *list = ranges_size(&kept) < table.size ? ranges_format(&kept) : NULL;
    json_set_text(grid, "kept", list);
    if (kept.count)
        json_array_append(layout->blocks, grid);
    return 0;
}

/* 1 if it has added any runs. */
static int lay_out_stage(struct layout *layout, size_t stage, bool afresh, struct error *err)
{
    const struct run_table *table = &layout->plan->table;
    size_t before = json_array_size(layout->blocks);
    AUTO_JSON *values = stage_values(layout, stage);
    AUTO_JSON *have = json_object();

    for (size_t i = 0; !afresh && i < table->block_count; i++) {
        const struct run_block *block = &table->blocks[i];
        AUTO_FREE uint64_t *keys =
            block->stage == stage && !block->replaced_at ? run_block_keys(block) : NULL;
        for (long point = 0; keys && point < block->points; point++)
            tally_point(have, keys[point], 1);
    }
    for (size_t i = 0; i < json_array_size(layout->cases); i++) {
        AUTO_JSON *grid = grid_of(layout, stage, values, json_array_get(layout->cases, i));
        if (keep_new_points(layout, grid, have, err) < 0)
            return -1;
    }
    json_t *first = json_array_get(layout->blocks, before);
    if (first && afresh)
        json_set_bool(first, "afresh", true);
    return first != NULL;
}

int plan_lay_out(struct plan *plan, struct error *err)
{
    const json_t *layers = json_object_get(plan->head, "stages");
    size_t count = json_array_size(layers);
    AUTO_FREE struct stage *stages = xcalloc(count, sizeof *stages);
    AUTO_JSON *merged = json_array();

    if (!json_object_get(plan->head, "sweep"))
        return 0;
    for (size_t i = 0; i < count; i++) {
        stages[i].layers = json_array_get(layers, i);
        stages[i].settings = layers_merge(stages[i].layers, NULL);
        json_array_append_new(merged, stages[i].settings);
    }
    CLEANUP(layout_free)
    struct layout layout = layout_begin(plan, stages, count, sweep_part(plan, "extensions"));
    for (size_t i = 0; i < count; i++) {
        int added = lay_out_stage(&layout, i, false, err);
        if (added <= 0)
            return added ? -1 : error_usage(err, "'without' leaves no run of this sweep");
    }
    return json_object_set(plan->head, "blocks", layout.blocks);
}

json_t *plan_extension(const struct plan *plan, json_t *given, struct error *err)
{
    AUTO_JSON *extensions = plan_extensions(plan);
    AUTO_FREE bool *grows = xcalloc(plan->stage_count, sizeof *grows);
    AUTO_FREE bool *afresh = xcalloc(plan->stage_count, sizeof *afresh);

    json_array_append(extensions, given);
    CLEANUP(layout_free)
    struct layout layout = layout_begin(plan, plan->stages, plan->stage_count, extensions);
    for (size_t own = 0; own < plan->stage_count; own++) {
        const struct stage *stage = &plan->stages[own];
        for (size_t i = 0; i < own; i++)
            afresh[own] = afresh[own] ||
                          (grows[i] && stage_names(stage, KEY(gather), &plan->stages[i])) ||
                          (afresh[i] && stage_names(stage, KEY(needs), &plan->stages[i]));
        int added = lay_out_stage(&layout, own, afresh[own], err);
        if (added < 0)
            return NULL;
        grows[own] = added;
    }
    return json_pack("{sIsOsO}", "first", (json_int_t)plan->run_count + 1, "given", given, "blocks",
                     layout.blocks);
}
