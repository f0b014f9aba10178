#include "protocol/encoded_assignment.h"

json_t *assignment_encode(const struct assignment *run)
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

void assignment_decode(struct decoded_assignment *decoded, const json_t *object)
{
    decoded->store.home = xstrdup(json_get_text(object, "home"));
    decoded->plan.id = json_get_long(object, "submission");
    decoded->plan.head = json_incref(json_object_get(object, "head"));
    plan_index(&decoded->plan, NULL);
    decoded->run = (struct assignment){
        .store = &decoded->store,
        .plan = &decoded->plan,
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

void decoded_assignment_free(struct decoded_assignment *decoded)
{
    assignment_free(&decoded->run);
    plan_free(&decoded->plan);
    store_close(&decoded->store);
}
