#include "plugins/data/prepare.h"

#include "base/hash.h"
#include "base/text.h"
#include "core/spec.h"
#include "core/template.h"
#include "os/path.h"
#include "plugins/data/listing.h"

static int resolve_path(json_t *set, const char *key, const char *project, struct error *err)
{
    const char *written = json_get_text(set, key);
    AUTO_FREE char *expanded = written ? template_expand_here(written, key, err) : NULL;

    if (!expanded)
        return written ? -1 : 0;
    /* A parameter at the start may turn out to be an absolute path. */
    AUTO_FREE char *path = *expanded == '{' ? xstrdup(expanded) : path_absolute(project, expanded);
    json_set_text(set, key, path);
    return 0;
}

/* A frozen list from another time may differ from today's, so only the run can judge by it. */
static bool has_older_list(const struct stage_request *request, const struct dataset *set)
{
    const struct plan *plan = request->plan;

    return set->list && plan_snapshot(plan) && path_below(plan_project(plan), set->list) &&
           (plan_has_old_code(plan) || SPEC_HAS(request->stage->settings, ref));
}

static bool uses_params(const json_t *written, const json_t *params)
{
    AUTO_STRBUF text = {0};

    json_write(&text, written);
    AUTO_FREE char *filled = template_fill(text.data, params);
    return !text_equal(filled, text.data);
}

/* Once for each different selection that the sweep's parameters make. */
static int check_dataset(const struct stage_request *request, const char *name,
                         const json_t *written, struct error *err)
{
    const struct stage *stage = request->stage;
    AUTO_JSON *checked = json_object();

    RANGES_FOREACH (&stage->runs, index) {
        AUTO_JSON *params = plan_example_params(request->plan, index);
        AUTO_DATASET set = dataset_new(name, written, params, plan_project(request->plan));
        AUTO_FREE char *selection = dataset_selection(&set);
        struct hash key = hash_text(selection);
        if (!json_object_get(checked, key.hex) && !has_older_list(request, &set) &&
            dataset_check(&set, err) < 0)
            return -1;
        json_set_bool(checked, key.hex, true);
        if (!request->plan->job_count && !uses_params(written, params))
            break;
    }
    return 0;
}

int data_prepare(const struct stage_request *request, struct error *err)
{
    const char *project = plan_project(request->plan);
    bool is_resolved = spec_data(request->resolved);
    AUTO_JSON *sets = json_deep_copy(spec_data(request->stage->settings));
    const char *name;
    json_t *set;

    json_object_foreach (sets, name, set) {
        if ((!is_resolved && (resolve_path(set, "from", project, err) < 0 ||
                              resolve_path(set, "list", project, err) < 0)) ||
            (!request->follows_others && check_dataset(request, name, set, err) < 0))
            return error_wrap(err, "data %s", name);
    }
    if (json_object_size(sets))
        json_object_set(request->resolved, KEY(data), sets);
    return 0;
}
