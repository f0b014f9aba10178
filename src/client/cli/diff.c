#include <stdio.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/cli/target.h"
#include "client/view/comparison.h"
#include "client/view/run_metrics.h"
#include "client/view/table.h"
#include "config/resolve.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "snapshot/objects.h"
#include "snapshot/snapshot.h"

struct version {
    char *label;
    json_t *settings;
    json_t *config;
    struct manifest code;
    const char *live_root; /* Where its files are, if not in the store. */
};

static void version_free(struct version *version)
{
    string_replace(&version->label, NULL);
    json_decref(version->settings);
    json_decref(version->config);
    manifest_free(&version->code);
}

/* A run that has saved no configuration yet does not differ in all of it. */
static json_t *flatten(const struct version *version, const struct version *other)
{
    AUTO_JSON *all = json_copy(version->settings);

    if (json_object_size(other->config))
        json_object_set(all, "config", version->config);
    return settings_flatten(all);
}

static json_t *setting_changes(const struct version *before, const struct version *after)
{
    AUTO_JSON *old = flatten(before, after);
    AUTO_JSON *new = flatten(after, before);
    AUTO_JSON *all = json_copy(old);
    json_t *changes = json_array();
    const char *key;
    json_t *value;

    json_object_update(all, new);
    json_object_foreach (all, key, value)
        if (!text_equal(json_get_text(old, key), json_get_text(new, key)))
            json_array_append_new(changes, json_pack("{sososo}", "setting", json_text(key),
                                                     "before", json_text(json_get_text(old, key)),
                                                     "after", json_text(json_get_text(new, key))));
    return changes;
}

/* Links to data and empty folders are not code. */
static const struct item *find_code(const struct manifest *manifest, const char *path)
{
    const struct item *item = manifest_find(manifest, path);

    return item && item->kind != ITEM_LINKED && item->kind != ITEM_FOLDER ? item : NULL;
}

/* {settings: [{setting, before, after}], files: [{path, change}]} */
static json_t *changes_between(const struct version *before, const struct version *after)
{
    json_t *files = json_array();
    AUTO_STRVEC paths = {0};

    for (size_t i = 0; i < before->code.count; i++)
        strvec_add(&paths, before->code.items[i].path);
    for (size_t i = 0; i < after->code.count; i++)
        if (!manifest_find(&before->code, after->code.items[i].path))
            strvec_add(&paths, after->code.items[i].path);
    strvec_sort(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        const struct item *old = find_code(&before->code, paths.items[i]);
        const struct item *new = find_code(&after->code, paths.items[i]);
        bool same = old == new ||
                    (old && new && old->kind == new->kind &&hash_equal(&old->hash, &new->hash) &&
                     text_equal(old->target, new->target));
        const char *change = !old ? "added" : !new ? "removed" : "changed";
        if (!same)
            json_array_append_new(
                files, json_pack("{soss}", "path", json_text(paths.items[i]), "change", change));
    }
    return json_pack("{soso}", "settings", setting_changes(before, after), "files", files);
}

static char *content_path(const struct store *store, const struct version *version,
                          const char *path)
{
    const struct item *item = find_code(&version->code, path);

    if (!item || !item_has_content(item))
        return xstrdup("/dev/null");
    return version->live_root ? path_join(version->live_root, path)
                              : object_path(store, &item->hash);
}

static void print_lines_only_in(const json_t *change, const char *side, const char *other,
                                char mark)
{
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC others = {0};

    strvec_split(&lines, json_get_text_or(change, side, ""), '\n');
    strvec_split(&others, json_get_text_or(change, other, ""), '\n');
    strvec_sort(&others);
    for (size_t i = 0; i < lines.count; i++)
        if (!strvec_sorted_has(&others, lines.items[i]))
            print_line("%c%s", mark, lines.items[i]);
}

static void print_setting_change(const json_t *change)
{
    if (!text_equal(json_get_text(change, "setting"), "script.text")) {
        print_line("%s: %s -> %s", json_get_text(change, "setting"),
                   json_get_text_or(change, "before", "(unset)"),
                   json_get_text_or(change, "after", "(unset)"));
        return;
    }
    print_line("changed the script");
    print_lines_only_in(change, "before", "after", '-');
    print_lines_only_in(change, "after", "before", '+');
}

/* With a unified diff for each file, where the `diff` program is installed. */
static void changes_print(const struct store *store, const json_t *changes,
                          const struct version *before, const struct version *after)
{
    size_t i;
    json_t *change;

    json_array_foreach (json_object_get(changes, "settings"), i, change)
        print_setting_change(change);
    json_array_foreach (json_object_get(changes, "files"), i, change) {
        const char *path = json_get_text(change, "path");
        AUTO_FREE char *old = content_path(store, before, path);
        AUTO_FREE char *new = content_path(store, after, path);
        AUTO_FREE char *old_label = path_join(before->label, path);
        AUTO_FREE char *new_label = path_join(after->label, path);
        AUTO_RESULT result = {0};
        if (!store->is_foreign)
            command_run(&(struct command){.argv = WORDS("diff", "-u", "-L", old_label, "-L",
                                                        new_label, old, new),
                                          .timeout = 60},
                        &result, NULL);
        print_line("%s %s", json_get_text(change, "change"), path);
        fwrite(strbuf_text(&result.out), 1, result.out.length, stdout);
    }
    if (store->is_foreign && json_array_size(json_object_get(changes, "files")))
        note("only the store's owner can read the lines of frozen files");
}

static int read_version(struct version *version, const struct target *target, bool of_run,
                        struct error *err)
{
    const struct plan *plan = &target->sub.plan;
    const struct run *run = of_run ? target_single(target) : NULL;

    version->label = xformat("%s%ld", ids_prefix(), plan->id);
    version->settings = run ? submission_run_settings(&target->sub, run->index)
                            : layers_merge(plan_stage_of(plan, plan->run_count)->layers, NULL);
    if (run) {
        json_object_set_new(version->settings, KEY(params), plan_run_params(plan, run->index));
        version->config = run_config(&target->sub, run);
    }
    for (size_t i = 0; !run && i < plan->job_count; i++) {
        AUTO_FREE char *number = xformat("%zu", i + 1);
        json_object_set_new(json_ensure_object(version->settings, KEY(job)), number,
                            plan_job_at(plan, i));
    }
    if (plan_snapshot(plan))
        return snapshot_load(target->sub.store, plan_snapshot(plan), &version->code, err);
    note("submission %ld was not frozen, so only settings are compared", plan->id);
    return 0;
}

static void read_settings_today(struct version *today, const struct version *old,
                                const struct plan *plan, const struct config *config,
                                struct error *err)
{
    today->label = xstrdup("today");
    today->settings = settings_today(plan, config, err);
    if (!today->settings) {
        note("%s, so only the code is compared", err->message);
        today->settings = json_copy(old->settings);
    }
    json_object_set(today->settings, KEY(job), spec_job(old->settings));
}

/* What one side only links to cannot be compared. */
static void forget_linked(struct manifest *code, const struct manifest *other)
{
    for (const struct item *link = other->items; link && link < other->items + other->count; link++)
        for (size_t i = 0; link->kind == ITEM_LINKED && i < code->count; i++)
            if (path_below(link->path, code->items[i].path))
                code->items[i].kind = ITEM_LINKED;
}

/* On a host. The project was frozen on the user's machine, and without the task's settings. */
static int read_delivered(struct version *today, struct version *old, const struct plan *plan,
                          const struct invocation *call, struct error *err)
{
    const char *snapshot = json_get_text(call->answers.delivery->code, "snapshot");

    if (!text_equal(call->config.project, plan_project(plan)))
        return error_usage(err, "submission %ld was not sent from this project", plan->id);
    read_settings_today(today, old, plan, &call->config, err);
    json_object_del(today->settings, KEY(host));
    if (snapshot_load(&call->store, snapshot, &today->code, err) < 0)
        return -1;
    forget_linked(&today->code, &old->code);
    forget_linked(&old->code, &today->code);
    return 0;
}

static int read_today(struct version *today, const struct version *old,
                      const struct submission *sub, struct error *err)
{
    const struct plan *plan = &sub->plan;
    AUTO_CONFIG config = {.cwd = xstrdup(plan_project(plan))};
    AUTO_SCAN scan = {0};

    today->live_root = plan_project(plan);
    if (!file_is_folder(today->live_root))
        return error_usage(err, "%s is gone; 'stint restore %ld DIR' writes its code out",
                           today->live_root, plan->id);
    if (config_load(&config, err) < 0)
        return -1;
    read_settings_today(today, old, plan, &config, err);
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
        : call->answers.delivery ? read_delivered(&after, &before, &a.sub.plan, call, err) < 0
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
    .purpose = TO_USE,
    .usage = "[A [B]]",
    .summary = "Compare the code and settings of two submissions or runs.",
    .details = "Without B, it compares A with the project as it is today.",
    .examples = "stint diff 41 42\nstint diff 42",
    .options = OPTIONS(OPTION_STORE, OPTION_JOB, OPTION_JSON),
    .most_words = 2,
    .reach = REACH_LATEST,
    .conduct = CONDUCT_COMPARES,
    .main = diff_main,
};
