#include "client/submit/reuse.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/pipeline.h"
#include "jobs/observe.h"
#include "os/file.h"
#include "snapshot/outputs.h"
#include "snapshot/run_folder.h"
#include "store/folder_claim.h"
#include "store/records.h"
#include "store/results.h"

bool run_follows_only_reused(const struct plan *plan, long index)
{
    AUTO_RANGES needs = pipeline_needs(plan, index);

    RANGES_FOREACH (&needs, needed)
        if (!plan_reused(plan, needed))
            return false;
    return true;
}

static json_t *refer_to(struct plan *plan, const char *kind, long index, const struct plan *earlier,
                        long earlier_index)
{
    AUTO_FREE char *key = xformat("%ld", index);
    AUTO_FREE char *folder = run_folder(earlier, earlier_index);
    AUTO_FREE char *id = xformat("%ld.%ld", earlier->id, earlier_index);
    json_t *record = json_ensure_object(json_ensure_object(plan->head, kind), key);

    json_set_text(record, "id", id);
    json_set_text(record, "dir", folder);
    json_set_long(record, "index", earlier_index);
    json_object_set_new(record, "named", folder_reference(earlier, earlier_index));
    return record;
}

json_t *plan_mark_reused(struct plan *plan, long index, const struct plan *earlier,
                         long earlier_index)
{
    return refer_to(plan, "reused", index, earlier, earlier_index);
}

char *run_likeness(const struct plan *plan, long index, const json_t *apart_from)
{
    AUTO_JSON *params = plan_run_params(plan, index);
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)apart_from, name, items)
        json_object_del(params, name);
    return xformat("%s %zu %" PRIx64, stage_task(plan_stage_of(plan, index)),
                   plan_job_of(plan, index), params_key(params));
}

int plan_reuse(struct plan *plan, const struct submission *earlier, struct error *err)
{
    AUTO_JSON *completed = json_object();
    json_t *reused = json_ensure_object(plan->head, "reused");

    for (long index = 1; index <= earlier->plan.run_count; index++) {
        long there = index;
        const struct submission *origin = submission_origin(earlier, &there);
        AUTO_FREE char *like = run_likeness(&earlier->plan, index, NULL);
        if (earlier->runs[index - 1].state == STATE_COMPLETED &&
            outputs_are_there(&origin->plan, there,
                              attempts_last(&origin->runs[there - 1].attempts), false) &&
            !folder_was_passed_on(&earlier->plan, index))
            json_set_long(completed, like, index);
    }
    for (long index = 1; index < ranges_at(&plan->stages[plan->stage_count - 1].runs, 0); index++) {
        AUTO_FREE char *like = run_likeness(plan, index, NULL);
        long found = json_get_long(completed, like);
        const struct stage *stage = plan_stage_of(plan, index);
        if (SPEC_HAS(stage->settings, samples) && index == ranges_at(&stage->runs, 0))
            note("warning: '%s' is a search, which cannot be reused, so it runs again",
                 stage_task(stage));
        if (found && run_follows_only_reused(plan, index))
            plan_mark_reused(plan, index, &earlier->plan, found);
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

int refill_inputs(const struct submission *sub, const struct ranges *runs, struct error *err)
{
    AUTO_FREE bool *is_seen = xcalloc((size_t)sub->plan.run_count + 1, sizeof *is_seen);
    const struct submission *loaded = NULL;
    AUTO_RUN_FOLDERS folders = {0};

    RANGES_FOREACH (runs, index) {
        AUTO_RANGES inputs = pipeline_ancestors(&sub->plan, index);
        RANGES_FOREACH (&inputs, input) {
            if (is_seen[input] ||
                (sub->runs[input - 1].state != STATE_COMPLETED && !plan_reused(&sub->plan, input)))
                continue;
            is_seen[input] = true;
            long there = input;
            const struct submission *origin = submission_origin(sub, &there);
            AUTO_FREE char *folder = run_folder(&origin->plan, there);
            if (origin != loaded)
                run_folders_free(&folders);
            loaded = origin;
            if (file_is_folder(folder) &&
                run_folder_refill(&folders, sub->store, &origin->plan, there, err) < 0)
                return -1;
        }
    }
    return 0;
}

/* By likeness: the run that has it, or -1 if several do. */
static json_t *runs_by_likeness(const struct plan *plan, const json_t *apart_from)
{
    json_t *runs = json_object();

    for (long index = 1; index <= plan->run_count; index++) {
        AUTO_FREE char *like = run_likeness(plan, index, apart_from);
        if (!run_table_block(&plan->table, index)->replaced_at)
            json_set_long(runs, like, json_object_get(runs, like) ? -1 : index);
    }
    return runs;
}

static int start_from(struct plan *plan, long index, const struct submission *earlier, long source,
                      struct error *err)
{
    const struct run *run = &earlier->runs[source - 1];
    const json_t *reused = plan_reused(&earlier->plan, source);
    AUTO_FREE char *folder = run_folder(&earlier->plan, source);

    if (run_may_go_on(run))
        return error_usage(err,
                           "run %ld.%ld has not ended, so its files may still change; wait for "
                           "it, or cancel it first",
                           earlier->plan.id, source);
    if (!file_is_folder(folder))
        return error_usage(
            err, "run %ld.%ld has no files to continue from, since %s", earlier->plan.id, source,
            run->attempts.count || reused ? "its folder is gone" : "it never started");
    if (folder_check_tenant(&earlier->plan, source, err) < 0)
        return -1;
    const struct submission *origin = submission_origin(earlier, &source);
    const struct attempts *attempts = &origin->runs[source - 1].attempts;
    json_set_long(refer_to(plan, "continues", index, &origin->plan, source), "attempt",
                  attempts->count ? attempts_last(attempts)->number : 0);
    return 0;
}

int plan_continue(struct plan *plan, const struct submission *earlier, long only,
                  const json_t *given, struct error *err)
{
    AUTO_JSON *same = only ? NULL : runs_by_likeness(&earlier->plan, NULL);
    AUTO_JSON *similar = only ? NULL : runs_by_likeness(&earlier->plan, given);

    for (long index = 1; index <= plan->run_count; index++) {
        AUTO_FREE char *whole = run_likeness(plan, index, NULL);
        AUTO_FREE char *rest = run_likeness(plan, index, given);
        long source = only ?: json_get_long(same, whole) ?: json_get_long(similar, rest);
        if (source <= 0)
            return error_usage(err,
                               "with these parameters, %s run of submission %ld is the one to "
                               "continue; name it, as in: stint rerun %ld.1 --continue",
                               source ? "more than one" : "no", earlier->plan.id, earlier->plan.id);
        if (start_from(plan, index, earlier, source, err) < 0)
            return -1;
    }
    return 0;
}
