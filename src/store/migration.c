#include "store/migration.h"

#include <string.h>

#include "base/text.h"
#include "core/spec.h"

/* By shape and not by the plan's format, since a rerun has carried these layers into format 2. */
static bool migrate_script(json_t *task)
{
    json_t *script = spec_script(task);
    json_t *array = json_object_get(script, "array");
    bool has_changed = array && !json_object_get(array, "step");

    if (has_changed)
        json_set_long(array, "step", 1);
    for (const char *const *key = WORDS(KEY(output), KEY(error)); *key; key++) {
        if (!json_object_get(script, *key) || json_object_get(task, *key))
            continue;
        json_object_set(task, *key, json_object_get(script, *key));
        has_changed = true;
    }
    return has_changed;
}

int plan_migrate(struct plan *plan, struct error *err)
{
    bool has_changed = false;

    for (size_t i = 0; i < plan->stage_count; i++)
        has_changed |= migrate_script(json_object_get(plan->stages[i].layers, "task"));
    return has_changed ? plan_index(plan, err) : 0;
}

/* Up to format 2, a job in reserve had keys of its own. */
void attempt_lines_migrate(struct strbuf *lines)
{
    if (!strstr(strbuf_text(lines), "\"reserve_token\""))
        return;
    AUTO_STRBUF old = *lines;
    const char *cursor = old.data;
    *lines = (struct strbuf){0};
    for (json_t *event; (event = json_read_next(&cursor, old.data + old.length));
         json_decref(event)) {
        json_object_set(event, "next_token", json_object_get(event, "reserve_token"));
        json_object_set(event, "next_job_id", json_object_get(event, "reserve_job_id"));
        if (json_object_get(event, "next_token") && !json_object_get(event, "next_job_id"))
            json_object_set_new(event, "next_job_id", json_null());
        json_write_line(lines, event);
    }
}
