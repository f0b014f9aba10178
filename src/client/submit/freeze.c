#include "client/submit/freeze.h"

#include "base/text.h"
#include "client/submit/advice.h"
#include "core/settings.h"
#include "snapshot/ignored.h"
#include "snapshot/objects.h"
#include "snapshot/snapshot.h"

const json_t *plan_freezing_settings(const struct plan *plan)
{
    for (size_t i = plan->stage_count; i-- > 0;)
        if (spec_snapshot(plan->stages[i].settings))
            return plan->stages[i].settings;
    return NULL;
}

static int freeze_or_load(const struct store *store, struct plan *plan,
                          const struct delivery *delivery, bool keep, struct scan *scan,
                          struct error *err)
{
    const json_t *settings = plan_freezing_settings(plan);

    if (plan_has_old_code(plan)) {
        if (plan_snapshot(plan))
            return snapshot_load(store, plan_snapshot(plan), &scan->manifest, err);
        note("submission %ld was not frozen, so this runs today's code%s", plan_rerun_of(plan),
             spec_script(plan->stages[0].settings) ? ", under the script as it was" : "");
        return 0;
    }
    if (plan_rerun_of(plan) && spec_script(plan->stages[0].settings))
        note("this runs today's code, under the script as it was");
    if (!settings)
        return 0;
    if (delivery && delivery->code) {
        json_object_set(plan->head, "code", delivery->code);
        return snapshot_load(store, plan_snapshot(plan) ?: "", &scan->manifest, err);
    }
    json_t *code = snapshot_take(store, plan, settings, keep, scan, err);
    if (!code)
        return -1;
    json_object_set_new(plan->head, "code", code);
    advise_on_snapshot(plan, scan);
    return 0;
}

int plan_freeze(const struct store *store, struct plan *plan, const struct delivery *delivery,
                bool keep, struct scan *scan, struct error *err)
{
    const char *shadowed = delivery ? json_get_text(delivery->code, "shadowed") : NULL;

    for (size_t i = 0; shadowed && i < plan->stage_count; i++)
        if (!spec_snapshot(plan->stages[i].settings))
            return error_usage(err,
                               "this runs in place in %s on %s, where %s was made and differs from "
                               "yours; move one of the two away, or add it to .gitignore",
                               plan_project(plan), delivery->host, shadowed);
    return freeze_or_load(store, plan, delivery, keep, scan, err) < 0
               ? -1
               : ignored_check(store, plan, &scan->manifest, err);
}

int plan_arrive(struct plan *plan, const struct delivery *delivery, struct error *err)
{
    bool named = false;

    for (size_t i = 0; i < plan->stage_count; i++) {
        const char *host = settings_host(plan->stages[i].settings);
        const char *name;
        json_t *layer;
        if (!host)
            continue;
        if (!delivery || !text_equal(host, delivery->host))
            return error_usage(err,
                               "this would have to go to %s, but a submission and its reruns stay "
                               "on one host; submit it anew with --host %s, or add --host local",
                               host, host);
        json_object_foreach ((json_t *)plan->stages[i].layers, name, layer)
            json_object_del(layer, KEY(host));
        named = true;
    }
    return named ? plan_index(plan, err) : 0;
}
