#include "submit/freeze.h"

#include "model/settings.h"
#include "snapshot/objects.h"
#include "snapshot/snapshot.h"
#include "submit/advice.h"

int plan_freeze(const struct store *store, struct plan *plan, bool keep, struct scan *scan,
                struct error *err)
{
    const json_t *settings = NULL;

    for (size_t i = 0; i < plan->stage_count; i++)
        if (!json_is_false(json_object_get(plan->stages[i].settings, "snapshot")))
            settings = plan->stages[i].settings;
    if (plan_rerun_of(plan)) {
        if (plan_snapshot(plan))
            return snapshot_load(store, plan_snapshot(plan), &scan->manifest, err);
        note("submission %ld was not frozen, so this runs today's code%s", plan_rerun_of(plan),
             settings_script(plan->stages[0].settings) ? ", under the script as it was" : "");
        return 0;
    }
    if (!settings)
        return 0;
    json_t *code = snapshot_take(store, plan, settings, keep, scan, err);
    if (!code)
        return -1;
    json_object_set_new(plan->head, "code", code);
    advise_on_snapshot(plan, scan);
    return 0;
}
