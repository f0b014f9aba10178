#include "cli/target.h"
#include "os/file.h"
#include "snapshot/objects.h"
#include "snapshot/snapshot.h"
#include "spec/resolve.h"
#include "view/changes.h"
#include "view/table.h"

static int read_version(struct version *version, const struct target *target, bool of_run,
                        struct error *err)
{
    const struct plan *plan = &target->sub.plan;
    const struct run *run = of_run ? target_single(target) : NULL;

    version->label = xformat("%ld", plan->id);
    version->settings = run ? submission_run_settings(&target->sub, run->index)
                            : json_copy(plan_stage_of(plan, plan->run_count)->settings);
    if (run)
        json_object_set_new(version->settings, "params", plan_run_params(plan, run->index));
    for (size_t i = 0; !run && i < plan->job_count; i++) {
        AUTO_FREE char *number = xformat("%zu", i + 1);
        json_object_set_new(json_ensure_object(version->settings, "job"), number,
                            plan_job_at(plan, i));
    }
    if (!plan_snapshot(plan))
        note("submission %ld was not frozen, so only settings are compared", plan->id);
    return plan_snapshot(plan)
               ? snapshot_load(target->sub.store, plan_snapshot(plan), &version->code, err)
               : 0;
}

static int read_today(struct version *today, const struct version *old,
                      const struct submission *sub, struct error *err)
{
    const struct plan *plan = &sub->plan;
    AUTO_CONFIG config = {.cwd = xstrdup(plan_project(plan))};
    AUTO_SCAN scan = {0};

    today->label = xstrdup("today");
    today->live_root = plan_project(plan);
    if (!file_is_folder(today->live_root))
        return error_usage(err, "%s is gone; 'stint restore %ld DIR' writes its code out",
                           today->live_root, plan->id);
    if (config_load(&config, err) < 0)
        return -1;
    today->settings = settings_today(plan, &config, err);
    if (!today->settings) {
        note("%s, so only the code is compared", err->message);
        today->settings = json_copy(old->settings);
    }
    json_object_set(today->settings, "job", json_object_get(old->settings, "job"));
    AUTO_JSON *working_files = json_copy(today->settings);
    json_object_del(working_files, "ref");
    AUTO_JSON *code = plan_snapshot(plan)
                          ? snapshot_take(sub->store, plan, working_files, false, &scan, err)
                          : json_object();
    today->code = scan.manifest;
    scan.manifest = (struct manifest){0};
    return code ? 0 : -1;
}

static int diff_main(struct invocation *call, struct error *err)
{
    const char *second = call->args.words.count > 1 ? call->args.words.items[1] : NULL;
    AUTO_TARGET a = {0};
    AUTO_TARGET b = {0};
    CLEANUP(version_free) struct version before = {0};
    CLEANUP(version_free) struct version after = {0};

    if (target_open(&a, call, first_word(call), TARGET_PLAN_ONLY, err) < 0 ||
        read_version(&before, &a, second, err) < 0)
        return -1;
    if (second ? target_open(&b, call, second, TARGET_PLAN_ONLY, err) < 0 ||
                     read_version(&after, &b, true, err) < 0
               : read_today(&after, &before, &a.sub, err) < 0)
        return -1;
    if (!plan_snapshot(&a.sub.plan) || (second && !plan_snapshot(&b.sub.plan))) {
        manifest_free(&before.code);
        manifest_free(&after.code);
    }

    AUTO_JSON *changes = changes_between(&before, &after);
    if (option_is_set(&call->args, "json"))
        print_json(changes);
    else if (json_array_size(json_object_get(changes, "settings")) ||
             json_array_size(json_object_get(changes, "files")))
        changes_print(&call->store, changes, &before, &after);
    else
        note("no differences");
    return 0;
}

const struct subcommand diff_command = {
    .name = "diff",
    .usage = "[A [B]]",
    .summary = "Compare the code and settings of two submissions or runs.",
    .details = "Without B, it compares A with the project as it is today.",
    .examples = "stint diff 41 42\nstint diff 42",
    .options = (const struct option[]){OPTION_JOB, OPTION_JSON, {0}},
    .most_words = 2,
    .main = diff_main,
};
