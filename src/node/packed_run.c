#include "node/packed_run.h"

json_t *assignment_pack(const struct assignment *run)
{
    json_t *object = json_pack("{sOsOsO}", "head", run->plan->head, "settings", run->settings,
                               "params", run->params);

    json_set_text(object, "home", run->store->home);
    json_set_long(object, "submission", run->plan->id);
    json_set_long(object, "index", run->index);
    json_set_long(object, "round", run->round);
    json_set_text(object, "id", run->id);
    json_set_text(object, "folder", run->folder);
    json_set_text(object, "records", run->records);
    json_set_text(object, "cwd", run->cwd);
    return object;
}

void assignment_unpack(struct packed_run *packed, const json_t *object)
{
    packed->store.home = xstrdup(json_get_text(object, "home"));
    packed->plan.id = json_get_long(object, "submission");
    packed->plan.head = json_incref(json_object_get(object, "head"));
    plan_index(&packed->plan, NULL);
    packed->run = (struct assignment){
        .store = &packed->store,
        .plan = &packed->plan,
        .index = json_get_long(object, "index"),
        .round = json_get_long(object, "round"),
        .id = xstrdup(json_get_text(object, "id")),
        .settings = json_incref(json_object_get(object, "settings")),
        .params = json_incref(json_object_get(object, "params")),
        .shape = settings_shape(json_object_get(object, "settings")),
        .folder = xstrdup(json_get_text(object, "folder")),
        .records = xstrdup(json_get_text(object, "records")),
        .cwd = xstrdup(json_get_text(object, "cwd")),
    };
}

void packed_run_free(struct packed_run *packed)
{
    assignment_free(&packed->run);
    plan_free(&packed->plan);
    store_close(&packed->store);
}
