#include "model/pipeline.h"

#include <ctype.h>

#include "base/text.h"
#include "model/settings.h"
#include "model/sweep.h"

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
           !settings_on_slurm(stage->settings) && stage->count == 1 &&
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

/* A stage has every parameter of those that it needs, so its point picks one run of each. */
static long counterpart(const struct stage *stage, long index, const struct stage *earlier)
{
    AUTO_JSON *positions = sweep_positions(stage->settings, index - stage->first);

    return earlier->first + sweep_point_at(earlier->settings, positions);
}

enum reach {
    NOT_REACHED,
    ONE_RUN,
    ALL_RUNS
};

static struct ranges look_back(const struct plan *plan, long index, bool transitive,
                               bool through_gather)
{
    const struct stage *stage = plan_stage_of(plan, index);
    size_t own = (size_t)(stage - plan->stages);
    struct ranges runs = {0};

    if (!own)
        return runs;
    AUTO_FREE enum reach *reach = xcalloc(own + 1, sizeof *reach);
    reach[own] = ONE_RUN;
    for (size_t later = own; later > 0 && (transitive || later == own); later--) {
        for (size_t i = 0; reach[later] && i < later; i++) {
            if (names(&plan->stages[later], "needs", &plan->stages[i]))
                reach[i] = MAX(reach[i], reach[later]);
            if (through_gather && names(&plan->stages[later], "gather", &plan->stages[i]))
                reach[i] = ALL_RUNS;
        }
    }
    for (size_t i = 0; i < own; i++) {
        const struct stage *earlier = &plan->stages[i];
        if (reach[i] == ALL_RUNS)
            ranges_add_span(&runs, earlier->first, earlier->first + earlier->count - 1);
        else if (reach[i] == ONE_RUN)
            ranges_add(&runs, counterpart(stage, index, earlier));
    }
    return runs;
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
    struct ranges runs = {0};

    for (const struct stage *later = own + 1; later < plan->stages + plan->stage_count; later++) {
        bool gathers = names(later, "gather", own);
        for (long run = later->first;
             (gathers || names(later, "needs", own)) && run < later->first + later->count; run++)
            if (gathers || counterpart(later, run, own) == index)
                ranges_add(&runs, run);
    }
    return runs;
}

char *needs_variable(const char *task, size_t length)
{
    char *name = xformat("STINT_NEEDS_%.*s", (int)length, task);

    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    return name;
}
