#include "client/submit/reuse.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "config/narrow.h"
#include "config/resolve.h"
#include "core/pipeline.h"
#include "core/sweep.h"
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

static char *likeness(const struct plan *plan, long index, size_t job, const json_t *apart_from)
{
    AUTO_JSON *params = plan_run_params(plan, index);
    const char *name;
    json_t *items;

    json_object_foreach ((json_t *)apart_from, name, items)
        json_object_del(params, name);
    return xformat("%s %zu %" PRIx64, stage_task(plan_stage_of(plan, index)), job,
                   params_key(params));
}

char *run_likeness(const struct plan *plan, long index, const json_t *apart_from)
{
    return likeness(plan, index, plan_job_of(plan, index), apart_from);
}

static bool is_reusable(const struct submission *earlier, long index)
{
    long there = index;
    const struct submission *origin = submission_origin(earlier, &there);

    return earlier->runs[index - 1].state == STATE_COMPLETED &&
           outputs_are_there(&origin->plan, there, attempts_last(&origin->runs[there - 1].attempts),
                             false) &&
           !folder_was_passed_on(&earlier->plan, index);
}

static int check_named(const struct submission *earlier, long index, long first,
                       const json_t *typed, struct error *err)
{
    AUTO_JSON *params = plan_run_params(&earlier->plan, index);
    const struct run *run = &earlier->runs[index - 1];
    const char *name;
    json_t *value;

    if (plan_stage_of(&earlier->plan, index) != plan_stage_of(&earlier->plan, first))
        return error_usage(err, "--from takes a whole submission, or runs of one task");
    if (!is_reusable(earlier, index))
        return error_usage(err, "run %ld.%ld %s, so it cannot be reused", earlier->plan.id, index,
                           run->state == STATE_COMPLETED ? "no longer has its files"
                                                         : "has not completed");
    json_object_foreach (params, name, value) {
        const json_t *items = json_object_get(typed, name);
        if (items && (sweep_value_count(items) > 1 || !sweep_has(items, json_string_value(value))))
            return error_usage(err,
                               "run %ld.%ld has %s=%s, and --from takes it as it is; leave %s out",
                               earlier->plan.id, index, name, json_string_value(value), name);
    }
    return 0;
}

/* A default must not choose among the runs of a sweep. */
static int refuse_pick(const struct stage *stage, const struct plan *earlier, const json_t *typed,
                       struct error *err)
{
    const char *name;
    json_t *items;

    for (const struct stage *old = earlier->stages; old < earlier->stages + earlier->stage_count;
         old++) {
        if (!text_equal(stage_task(old), stage_task(stage)))
            continue;
        RANGES_FOREACH (&old->runs, index) {
            AUTO_JSON *params = plan_run_params(earlier, index);
            json_object_foreach (spec_params(stage->settings), name, items) {
                const char *value = json_get_text(params, name);
                if (value && !json_object_get(typed, name) && sweep_value_count(items) == 1 &&
                    !sweep_has(items, value))
                    return error_usage(
                        err,
                        "submission %ld has runs of '%s' with different %s; name one or several, "
                        "as in --from %ld.%ld or %ld.best, or give %s=VALUES",
                        earlier->id, stage_task(stage), name, earlier->id, index, earlier->id,
                        name);
            }
        }
    }
    return 0;
}

/* By likeness. Named runs come with what they have read, and outrank others that are alike. */
static json_t *reusable_runs(const struct submission *earlier, const struct ranges *named)
{
    json_t *found = json_object();

    for (long index = 1; !named && index <= earlier->plan.run_count; index++) {
        AUTO_FREE char *like = run_likeness(&earlier->plan, index, NULL);
        if (is_reusable(earlier, index))
            json_set_long(found, like, index);
    }
    for (long i = 0; named && i < ranges_size(named); i++) {
        AUTO_RANGES runs = pipeline_ancestors(&earlier->plan, ranges_at(named, i));
        ranges_add(&runs, ranges_at(named, i));
        RANGES_FOREACH (&runs, index) {
            AUTO_FREE char *like = run_likeness(&earlier->plan, index, NULL);
            if (is_reusable(earlier, index))
                json_set_long(found, like, index);
        }
    }
    return found;
}

/* Whatever the plan's needed stages now lack, it must not make a named run anew in silence. */
static int check_taken(const struct plan *plan, const struct plan *earlier,
                       const struct ranges *named, struct error *err)
{
    const char *task = stage_task(plan_stage_of(earlier, ranges_at(named, 0)));

    for (long index = 1; index <= plan->run_count; index++)
        if (text_equal(stage_task(plan_stage_of(plan, index)), task) && !plan_reused(plan, index))
            return error_usage(err,
                               "'%s' would have to run again, since what it needs has other "
                               "parameters now than in submission %ld, or has lost its files",
                               task, earlier->id);
    return 0;
}

int plan_reuse(struct plan *plan, const struct submission *earlier, const struct ranges *runs,
               const json_t *typed, struct error *err)
{
    for (long i = 0; runs && i < ranges_size(runs); i++)
        if (check_named(earlier, ranges_at(runs, i), ranges_at(runs, 0), typed, err) < 0)
            return -1;
    if (runs && plan_narrow(plan, &earlier->plan, runs, err) < 0)
        return -1;
    AUTO_JSON *completed = reusable_runs(earlier, runs);
    json_t *reused = json_ensure_object(plan->head, "reused");
    const json_t *flags = json_object_get(plan->stages[plan->stage_count - 1].layers, "flags");
    const struct stage *checked = NULL;

    for (long index = 1; index < ranges_at(&plan->stages[plan->stage_count - 1].runs, 0); index++) {
        AUTO_FREE char *like = run_likeness(plan, index, NULL);
        long found = json_get_long(completed, like);
        const struct stage *stage = plan_stage_of(plan, index);
        if (SPEC_HAS(stage->settings, samples) && index == ranges_at(&stage->runs, 0))
            note("warning: '%s' is a search, which cannot be reused, so it runs again",
                 stage_task(stage));
        if (!found || !run_follows_only_reused(plan, index))
            continue;
        if (!runs && stage != checked &&
            refuse_pick(stage, &earlier->plan, spec_params(flags), err) < 0)
            return -1;
        checked = stage;
        plan_mark_reused(plan, index, &earlier->plan, found);
    }
    if (runs && check_taken(plan, &earlier->plan, runs, err) < 0)
        return -1;
    if (!json_object_size(reused))
        return error_usage(err,
                           "submission %ld has no completed stage, with its files still there, "
                           "that this one needs with the same parameters; to take a run with its "
                           "own, name it, as in --from %ld.1",
                           earlier->plan.id, earlier->plan.id);
    note("reusing %zu completed run%s of submission %ld", json_object_size(reused),
         json_object_size(reused) > 1 ? "s" : "", earlier->plan.id);
    return 0;
}

int plan_reuse_others(struct plan *plan, const struct submission *earlier,
                      const struct ranges *runs, struct error *err)
{
    const struct plan *old = &earlier->plan;
    AUTO_JSON *sources = json_object();

    if (old->points)
        return error_usage(err,
                           "a pipeline that has a search is rerun whole; to use one of its runs, "
                           "submit a later task with --from %ld.%ld",
                           old->id, ranges_at(runs, 0));
    for (long index = 1; index <= old->run_count; index++) {
        AUTO_FREE char *like = run_likeness(old, index, NULL);
        json_set_long(sources, like, index);
    }
    for (long index = 1; index <= plan->run_count; index++) {
        AUTO_FREE char *like = run_likeness(plan, index, NULL);
        long source = json_get_long(sources, like);
        if (!source || ranges_has(runs, source) || !run_follows_only_reused(plan, index))
            continue;
        if (!is_reusable(earlier, source))
            return error_usage(
                err, "a pipeline keeps its other runs, but run %ld.%ld is %s%s; name it too",
                old->id, source, state_names[earlier->runs[source - 1].state],
                earlier->runs[source - 1].state == STATE_COMPLETED ? " and has lost its files"
                                                                   : "");
        plan_mark_reused(plan, index, old, source);
    }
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
static json_t *runs_by_likeness(const struct plan *plan, const struct ranges *chosen,
                                const json_t *apart_from)
{
    AUTO_RANGES jobs = jobs_of_runs(plan, chosen); /* A rerun lists only those. */
    json_t *runs = json_object();

    RANGES_FOREACH (chosen, index) {
        size_t job = (size_t)ranges_position(&jobs, (long)plan_job_of(plan, index));
        AUTO_FREE char *like = likeness(plan, index, job, apart_from);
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

int plan_continue(struct plan *plan, const struct submission *earlier, const struct ranges *runs,
                  const json_t *given, struct error *err)
{
    bool is_pipeline = plan->stage_count > 1;
    bool is_part = is_pipeline && ranges_size(runs) < earlier->plan.run_count;
    long only = ranges_size(runs) == 1 && !is_pipeline ? ranges_at(runs, 0) : 0;
    AUTO_JSON *same = only ? NULL : runs_by_likeness(&earlier->plan, runs, NULL);
    AUTO_JSON *similar = only ? NULL : runs_by_likeness(&earlier->plan, runs, given);
    long fresh = 0;

    for (long index = 1; index <= plan->run_count; index++) {
        AUTO_FREE char *whole = run_likeness(plan, index, NULL);
        AUTO_FREE char *rest = run_likeness(plan, index, given);
        long source = only ?: json_get_long(same, whole) ?: json_get_long(similar, rest);
        if (!source && is_part)
            continue;
        if (source <= 0)
            return error_usage(err,
                               "with these parameters, %s run of submission %ld is the one to "
                               "continue; name it, as in: stint rerun %ld.1 --continue",
                               source ? "more than one" : "no", earlier->plan.id, earlier->plan.id);
        const struct run *run = &earlier->runs[source - 1];
        if (!only && !run->attempts.count && !plan_reused(&earlier->plan, source) &&
            !run_may_go_on(run))
            fresh++;
        else if (start_from(plan, index, earlier, source, err) < 0)
            return -1;
    }
    if (fresh)
        note("%ld run%s had never started, and so will start afresh", fresh, plural(fresh));
    return 0;
}
