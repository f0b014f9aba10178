#include "submit/reuse.h"

#include "model/identity.h"
#include "model/pipeline.h"
#include "os/file.h"
#include "snapshot/run_folder.h"
#include "store/records.h"

/* A result is stale once something that it was made from is made anew. */
static bool follows_only_reused(const struct plan *plan, long index)
{
    AUTO_RANGES needs = pipeline_needs(plan, index);

    RANGES_FOREACH (&needs, needed)
        if (!plan_reused(plan, needed))
            return false;
    return true;
}

int plan_reuse(struct plan *plan, const struct submission *earlier, bool dry_run, struct error *err)
{
    AUTO_JSON *completed = json_object();
    AUTO_RUN_FOLDERS folders = {0};
    json_t *reused = json_ensure_object(plan->head, "reused");

    for (long index = 1; index <= earlier->plan.run_count; index++) {

        AUTO_FREE char *folder = run_folder(&earlier->plan, index);
        AUTO_FREE char *id = xformat("%ld.%ld", earlier->plan.id, index);
        if (earlier->runs[index - 1].state == STATE_COMPLETED && file_is_folder(folder))
            json_object_set_new_nocheck(completed,
                                        run_identity_of(&earlier->plan, index).params.hex,
                                        json_pack("{sssosI}", "id", id, "dir", json_text(folder),
                                                  "index", (json_int_t)index));
    }
    for (long index = 1; index < ranges_at(&plan->stages[plan->stage_count - 1].runs, 0); index++) {
        AUTO_FREE char *key = xformat("%ld", index);
        json_t *found = json_object_get(completed, run_identity_of(plan, index).params.hex);
        if (!found || !follows_only_reused(plan, index))
            continue;
        json_object_set(reused, key, found);
        /* Its code was cleared out when its own dependants ended, and the new ones may read it. */
        if (!dry_run && run_folder_refill(&folders, earlier->store, &earlier->plan,
                                          json_get_long(found, "index"), err) < 0)
            return -1;
    }
    if (!json_object_size(reused))
        return error_usage(err,
                           "submission %ld has no completed stage, with its files still there, "
                           "that this one needs with the same parameters",
                           earlier->plan.id);
    note("reusing %zu completed run%s of submission %ld", json_object_size(reused),
         json_object_size(reused) > 1 ? "s" : "", earlier->plan.id);
    return 0;
}
