#include "core/naming.h"

#include <string.h>

#include "core/spec.h"
#include "core/template.h"
#include "os/path.h"

json_t *naming_values(const struct plan *plan, long index, const json_t *settings)
{
    json_t *values = plan_run_params(plan, index);
    AUTO_FREE char *id = xformat("%ld.%ld", plan->id, index);

    if (!json_object_get(values, "id"))
        json_set_text(values, "id", id);
    if (!json_object_get(values, "name"))
        json_set_text(values, "name", spec_job_name(settings));
    return values;
}

/* Without parsing the run's line of a job list, of which a listing may have a million. */
static bool may_have_dir(const struct plan *plan, long index)
{
    const char *line =
        plan->job_count ? plan->jobs.data + plan->job_offsets[plan_job_of(plan, index)] : "";

    return SPEC_HAS(plan_stage_of(plan, index)->settings, dir) ||
           memmem(line, strcspn(line, "\n"), "\"dir\":", strlen("\"dir\":"));
}

char *naming_dir(const struct plan *plan, long index)
{
    AUTO_JSON *settings = may_have_dir(plan, index) ? plan_run_settings(plan, index) : NULL;

    if (!spec_dir(settings))
        return NULL;
    AUTO_JSON *values = naming_values(plan, index, settings);
    AUTO_FREE char *filled = template_fill(spec_dir(settings), values);
    return path_normalize(filled);
}

char *naming_fixed_part(const char *path)
{
    const char *brace = strchr(path, '{');
    AUTO_FREE char *start = brace ? xformat("%.*s_", (int)(brace - path), path) : NULL;

    return brace ? path_parent(start) : xstrdup(path);
}

char *naming_unknown(const char *text, const json_t *values)
{
    for (const char *at = text; (at = strchr(at, '{'));) {
        size_t length = strcspn(++at, "{}/");
        AUTO_FREE char *name = xstrndup(at, length);
        if (length && at[length] == '}' && !json_object_get(values, name))
            return TAKE(name);
    }
    return NULL;
}
