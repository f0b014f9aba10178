#include "model/pipeline.h"

#include <ctype.h>

#include "base/text.h"
#include "model/settings.h"

const char *stage_task(const struct stage *stage)
{
    return json_get_text_or(stage->layers, "name", "");
}

bool stage_follows_others(const struct stage *stage)
{
    return json_array_size(json_object_get(stage->settings, "needs")) ||
           json_array_size(json_object_get(stage->settings, "gather"));
}

bool stage_is_housekeeping(const struct stage *stage)
{
    const json_t *task = json_object_get(stage->layers, "task");

    return text_equal(json_get_text(task, "profile"), "local") &&
           json_is_false(json_object_get(task, "snapshot")) &&
           !settings_on_slurm(stage->settings) && ranges_size(&stage->runs) == 1 &&
           settings_shape(stage->settings).gpus_per_node <= 0 &&
           !json_object_get(stage->settings, "nodes") &&
           !json_object_get(stage->settings, "nproc_per_node");
}

static bool names(const struct stage *stage, const char *key, const struct stage *other)
{
    const json_t *list = json_object_get(stage->settings, key);

    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_text_at(list, i), stage_task(other)))
            return true;
    return false;
}

enum reach {
    NOT_REACHED,
    AGREEING_RUNS,
    ALL_RUNS
};

/* A stage has every parameter of those that it needs, so its run agrees with one run of each. */
static struct ranges runs_reached(const struct plan *plan, long index, const enum reach *reach)
{
    struct ranges runs = {0};

    for (size_t i = 0; i < plan->table.block_count; i++) {
        const struct run_block *block = &plan->table.blocks[i];
        if (reach[block->stage] == ALL_RUNS)
            ranges_add_span(&runs, block->first, block->first + block->count - 1);
        else if (reach[block->stage] == AGREEING_RUNS)
            run_table_match(&plan->table, index, block, &runs);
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
            if (names(&plan->stages[later], "needs", &plan->stages[i]))
                reach[i] = MAX(reach[i], reach[later]);
            if (through_gather && names(&plan->stages[later], "gather", &plan->stages[i]))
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
    const struct stage *own = plan_stage_of(plan, index);
    AUTO_FREE enum reach *reach = xcalloc(plan->stage_count, sizeof *reach);

    for (size_t i = 0; i < plan->stage_count; i++)
        reach[i] = names(&plan->stages[i], "gather", own)  ? ALL_RUNS
                   : names(&plan->stages[i], "needs", own) ? AGREEING_RUNS
                                                           : NOT_REACHED;
    return runs_reached(plan, index, reach);
}

char *needs_variable(const char *task, size_t length)
{
    char *name = xformat("STINT_NEEDS_%.*s", (int)length, task);

    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    return name;
}
