#include "model/identity.h"

#include "model/command.h"
#include "model/pipeline.h"

struct run_identity run_identity_of(const struct plan *plan, long index)
{
    AUTO_JSON *settings = plan_run_settings(plan, index);
    AUTO_JSON *params = plan_run_params(plan, index);
    AUTO_FREE char *command = run_command_text(settings, params);
    AUTO_STRVEC names = {0};
    AUTO_STRBUF text = {0};

    json_get_keys(params, &names);
    strvec_sort(&names);
    strbuf_add_text(&text, stage_task(plan_stage_of(plan, index)));
    for (size_t i = 0; i < names.count; i++) {
        strbuf_format(&text, " %s=", names.items[i]);
        json_write(&text, json_object_get(params, names.items[i]));
    }
    return (struct run_identity){hash_text(plan_snapshot(plan) ? plan_snapshot(plan) : ""),
                                 hash_text(command), hash_text(strbuf_text(&text))};
}
