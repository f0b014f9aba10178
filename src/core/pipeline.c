#include "core/pipeline.h"

#include <ctype.h>

#include "base/text.h"
#include "core/command.h"
#include "core/search.h"
#include "core/settings.h"

const char *stage_task(const struct stage *stage)
{
    return json_get_text_or(stage->layers, "name", "");
}

bool stage_follows_others(const struct stage *stage)
{
    return json_array_size(spec_needs(stage->settings)) ||
           json_array_size(spec_gather(stage->settings));
}

bool stage_is_housekeeping(const struct stage *stage)
{
    const json_t *task = json_object_get(stage->layers, "task");
    const struct platform *platform = platform_of(stage->settings);

    return !platform->is_cluster && text_equal(spec_profile(task), platform->name) &&
           !spec_snapshot(task) && stage->current == 1 &&
           settings_shape(stage->settings).gpus_per_node <= 0 &&
           !SPEC_HAS(stage->settings, nodes) && !spec_nproc_per_node(stage->settings);
}

bool stage_names(const struct stage *stage, const char *key, const struct stage *other)
{
    return json_has_text(json_object_get(stage->settings, key), stage_task(other));
}

bool stage_gathers_search(const struct stage *stage, const struct stage *other)
{
    return stage_names(stage, KEY(gather), other) && !stage_names(stage, KEY(needs), other) &&
           search_has_study(other->settings);
}

bool pipeline_tolerates(const struct plan *plan, long index, long needed)
{
    return stage_gathers_search(plan_stage_of(plan, index), plan_stage_of(plan, needed));
}

enum reach {
    NOT_REACHED,
    AGREEING_RUNS,
    ALL_RUNS
};

/* A run's inputs are settled when it is made, whatever is added afterwards. */
static bool can_read(const struct run_block *later, const struct run_block *earlier)
{
    return earlier->first < later->first &&
           (!earlier->replaced_at || later->first < earlier->replaced_at);
}

/*
 * A stage has every parameter of those that it needs, so its run agrees with one run of each. Where
 * cases differ in their names, that is the run which has the most.
 */
static long run_followed(const struct plan *plan, long index, size_t stage)
{
    const struct run_block *own = run_table_block(&plan->table, index);
    size_t most_names = 0;
    long found = 0;

    for (const struct run_block *block = plan->table.blocks; block < own; block++) {
        AUTO_RANGES agreeing = {0};
        if (block->stage != stage || !can_read(own, block) ||
            (found && block->axis_count <= most_names) || !run_block_covers(own, block))
            continue;
        run_table_match(&plan->table, index, block, &agreeing);
        found = agreeing.count ? ranges_at(&agreeing, 0) : found;
        most_names = agreeing.count ? block->axis_count : most_names;
    }
    return found;
}

static struct ranges runs_reached(const struct plan *plan, long index, const enum reach *reach)
{
    const struct run_block *own = run_table_block(&plan->table, index);
    AUTO_FREE long *followed = xcalloc(plan->stage_count, sizeof *followed);
    struct ranges runs = {0};

    for (size_t i = 0; i < plan->stage_count; i++)
        followed[i] = reach[i] == AGREEING_RUNS ? run_followed(plan, index, i) : 0;
    for (const struct run_block *block = plan->table.blocks; block < own; block++) {
        long last = block->first + block->count - 1;
        if (reach[block->stage] == ALL_RUNS && can_read(own, block))
            ranges_add_span(&runs, block->first, last);
        else if (followed[block->stage] >= block->first && followed[block->stage] <= last)
            ranges_add(&runs, followed[block->stage]);
    }
    return runs;
}

static struct ranges look_back(const struct plan *plan, long index, bool transitive,
                               bool through_gather)
{
    const struct stage *stage = plan_stage_of(plan, index);
    size_t own = (size_t)(stage - plan->stages);

    if (!own)
        return (struct ranges){0};
    AUTO_FREE enum reach *reach = xcalloc(plan->stage_count, sizeof *reach);
    reach[own] = AGREEING_RUNS;
    for (size_t later = own; later > 0 && (transitive || later == own); later--) {
        for (size_t i = 0; reach[later] && i < later; i++) {
            if (stage_names(&plan->stages[later], KEY(needs), &plan->stages[i]))
                reach[i] = MAX(reach[i], reach[later]);
            if (through_gather && stage_names(&plan->stages[later], KEY(gather), &plan->stages[i]))
                reach[i] = ALL_RUNS;
        }
    }
    reach[own] = NOT_REACHED;
    return runs_reached(plan, index, reach);
}

struct ranges pipeline_needs(const struct plan *plan, long index)
{
    return look_back(plan, index, false, true);
}

long pipeline_blocker(const struct plan *plan, long index,
                      bool (*has_failed)(const void *context, long needed), const void *context)
{
    AUTO_RANGES needs = pipeline_needs(plan, index);

    RANGES_FOREACH (&needs, needed)
        if (!pipeline_tolerates(plan, index, needed) && has_failed(context, needed))
            return needed;
    return 0;
}

struct ranges pipeline_ancestors(const struct plan *plan, long index)
{
    return look_back(plan, index, true, true);
}

struct ranges pipeline_followed(const struct plan *plan, long index)
{
    return look_back(plan, index, true, false);
}

struct ranges pipeline_dependants(const struct plan *plan, long index)
{
    const struct run_block *own = run_table_block(&plan->table, index);
    struct ranges runs = {0};

    for (size_t i = 0; plan->stage_count > 1 && i < plan->table.block_count; i++) {
        const struct run_block *block = &plan->table.blocks[i];
        const struct stage *stage = &plan->stages[block->stage];
        if (!can_read(block, own))
            continue;
        if (stage_names(stage, KEY(gather), &plan->stages[own->stage]))
            ranges_add_span(&runs, block->first, block->first + block->count - 1);
        else if (stage_names(stage, KEY(needs), &plan->stages[own->stage]) &&
                 run_block_covers(block, own))
            run_table_match(&plan->table, index, block, &runs);
    }
    return runs;
}

json_t *pipeline_shown_params(const struct plan *plan, long index, json_t *params)
{
    const struct stage *own = plan_stage_of(plan, index);
    const char *name;
    json_t *value;

    if (own == plan->stages)
        return params;
    json_t *shown = json_object();
    json_object_foreach (params, name, value) {
        const struct stage *first = command_goes_without(own->settings, name) ? plan->stages : own;
        while (first < own && !json_object_get(spec_params(first->settings), name))
            first++;
        AUTO_FREE char *key = first < own ? xformat("%s:%s", stage_task(first), name) : NULL;
        json_object_set(shown, key ? key : name, value);
    }
    json_decref(params);
    return shown;
}

char *needs_variable(const char *task, size_t length)
{
    char *name = xformat("STINT_NEEDS_%.*s", (int)length, task);

    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    return name;
}
