#include "client/submit/create.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/submit/advice.h"
#include "client/submit/freeze.h"
#include "client/submit/identity.h"
#include "client/submit/inputs.h"
#include "client/submit/lessons.h"
#include "client/submit/named_folders.h"
#include "client/submit/reuse.h"
#include "client/submit/skip_done.h"
#include "core/naming.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "core/template.h"
#include "jobs/observe.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "plugins/container/prepare.h"
#include "plugins/data/prepare.h"
#include "plugins/environment/environment.h"
#include "plugins/environment/prepare.h"
#include "snapshot/inherit.h"
#include "snapshot/objects.h"
#include "store/output_files.h"
#include "store/trouble.h"

enum {
    RECENT_SUBMISSIONS = 25
};

void preparation_free(struct preparation *prepared)
{
    submission_free(&prepared->sub);
    ranges_free(&prepared->runs);
    groups_free(&prepared->groups);
    json_decref(TAKE(prepared->inputs));
}

static struct hash fingerprint(const struct plan *plan)
{
    AUTO_STRBUF text = {0};

    plan_write(plan, &text);
    return hash_bytes(text.data, text.length);
}

/* The usual way to run half a sweep twice is to submit it again after an interruption. */
static int refuse_repeat(const struct store *store, const struct hash *wanted, struct error *err)
{
    long last = store_last_id(store);

    for (long id = last; id > 0 && id > last - RECENT_SUBMISSIONS; id--) {
        AUTO_JSON *head = store_load_head(store, id);
        if (strcmp(json_get_text_or(head, "fingerprint", ""), wanted->hex) != 0 ||
            !store_has(store, id))
            continue;
        if (!submission_was_interrupted(store, id, head))
            return 0;
        return error_usage(
            err,
            "submission %ld is the same, and was interrupted; 'stint resume %ld' sends what is "
            "missing, and nothing twice. To start afresh, first run 'stint cancel %ld'",
            id, id, id);
    }
    return 0;
}

/* The records need one folder, so it ends before a swept parameter. The runs' folders get the rest.
 */
static char *split_runs_dir(struct plan *plan, const char *written)
{
    char *folder = xstrdup(written);

    for (size_t i = 0; i < plan->stage_count && strchr(written, '{'); i++) {
        const struct stage *stage = &plan->stages[i];
        AUTO_JSON *common = plan->job_count ? NULL : stage_common_params(stage);
        AUTO_JSON *any = plan_example_params(plan, ranges_at(&stage->runs, 0));
        string_replace(&folder, template_fill(folder, common));
        AUTO_FREE char *filled = template_fill(folder, any);
        if (text_equal(filled, folder))
            continue;
        char *fixed = naming_fixed_part(folder);
        json_set_text(plan->head, "runs_below", path_below(fixed, folder));
        string_replace(&folder, fixed);
        break;
    }
    return folder;
}

static int prepare_runs_dir(const struct store *store, struct plan *plan, bool create,
                            struct error *err)
{
    const json_t *settings = plan_stage_of(plan, plan->run_count)->settings;
    AUTO_FREE char *usual = store_path(store, STORE_RUNS);
    AUTO_FREE char *folder = split_runs_dir(plan, spec_runs_dir(settings) ?: usual);

    json_set_text(plan->head, "runs_dir", folder);
    if (platform_of(settings)->is_cluster && strpbrk(folder, "\\\n"))
        return error_usage(
            err,
            "a scheduler cannot write logs below %s, which has a backslash or a line "
            "break in it; choose another --runs-dir",
            folder);
    if (!create)
        return 0;
    if (store_create(store, err) < 0)
        return -1;
    if (folder_make_durable(folder, err) < 0 ||
        (access(folder, W_OK | X_OK) < 0 && error_errno(err, "cannot write in %s", folder) < 0))
        return error_usage(err, "%s; choose another --runs-dir", err->message);
    return 0;
}

static int script_prepare(const struct stage_request *request, struct error *err)
{
    const json_t *script = spec_script(request->stage->settings);

    if (!script)
        return 0;
    if (!file_is_folder(json_get_text(script, "chdir")))
        return error_usage(err, "%s: the folder that it works in, %s, does not exist",
                           json_get_text(script, "name"), json_get_text(script, "chdir"));
    return 0;
}

/* In the lowest layer, so that `rerun` can give another. */
static void seed_search(const struct stage *stage)
{
    if (!SPEC_HAS(stage->settings, samples) || SPEC_HAS(stage->settings, sample_seed))
        return;
    AUTO_FREE char *digits = unique_token(6);
    json_set_long(json_ensure_object((json_t *)stage->layers, "defaults"), KEY(sample_seed),
                  strtol(digits, NULL, 16));
}

/* Builds and checks what each stage needs there, from the frozen code. */
static int prepare_on_site(const struct store *store, struct plan *plan,
                           const struct manifest *code, bool keep, struct error *err)
{
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct stage *stage = &plan->stages[i];
        bool in_place = !spec_snapshot(stage->settings);
        struct stage_request request = {store,
                                        plan,
                                        stage,
                                        in_place ? &(struct manifest){0} : code,
                                        json_ensure_object((json_t *)stage->layers, "resolved"),
                                        .dry_run = !keep,
                                        .follows_others = stage_follows_others(stage)};
        if (keep)
            seed_search(stage);
        if (script_prepare(&request, err) < 0 ||
            (keep && output_files_prepare(plan, stage, err) < 0) ||
            data_prepare(&request, err) < 0 || container_prepare(&request, err) < 0 ||
            environment_prepare(&request, err) < 0)
            return -1;
    }
    return plan_index(plan, err);
}

/* Whether `gc` may have freed something that the stage runs in. */
static bool lacks_a_build(const struct store *store, const struct stage *stage)
{
    struct environment environment = environment_of(stage->settings);
    const json_t *container = spec_container(stage->settings);
    const char *keys[] = {environment.key, environment.uv.key, environment.pixi.key};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AUTO_FREE char *ready =
            keys[i] ? store_path(store, STORE_ENVIRONMENT_READY, keys[i]) : NULL;
        if (ready && !file_exists(ready))
            return true;
    }
    for (const char *const *key = WORDS("image", "archive"); *key; key++) {
        const char *path = json_get_text_or(container, *key, "");
        if (path_below(store->home, path) && !file_exists(path))
            return true;
    }
    return false;
}

int plan_prepare_again(const struct store *store, const struct plan *plan, bool keep,
                       struct error *err)
{
    AUTO_PLAN copy = {.id = plan->id, .head = json_deep_copy(plan->head)};
    AUTO_MANIFEST code = {0};
    bool builds = false;

    strbuf_add(&copy.jobs, plan->jobs.data, plan->jobs.length);
    json_set_long(copy.head, "rerun_of", plan->id);
    json_object_del(copy.head, "new_code");
    if (plan_index(&copy, err) < 0)
        return -1;
    for (size_t i = 0; i < copy.stage_count; i++) {
        const struct stage *stage = &copy.stages[i];
        builds = builds || lacks_a_build(store, stage);
        if (data_prepare(
                &(struct stage_request){store, &copy, stage, &code,
                                        json_ensure_object((json_t *)stage->layers, "resolved"),
                                        .follows_others = stage_follows_others(stage)},
                err) < 0)
            return -1;
    }
    if (!builds || !keep)
        return 0;
    if ((plan_snapshot(plan) && snapshot_load(store, plan_snapshot(plan), &code, err) < 0) ||
        prepare_on_site(store, &copy, &code, true, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->stage_count; i++)
        if (lacks_a_build(store, &plan->stages[i]))
            return error_usage(err,
                               "the environment of submission %ld is gone, and would not be the "
                               "same if it were built now; use 'stint rerun %ld' with the values",
                               plan->id, plan->id);
    return 0;
}

static int group_runs(struct preparation *prepared, struct scheduler_cache *answers,
                      struct error *err)
{
    const struct plan *plan = &prepared->sub.plan;

    ranges_free(&prepared->runs);
    groups_free(&prepared->groups);
    for (long index = 1; index <= plan->run_count; index++)
        if (!plan_reused(plan, index))
            ranges_add(&prepared->runs, index);
    return groups_make(&prepared->groups, &prepared->sub, &prepared->runs, NULL, answers, err);
}

/* What the site can refuse quickly, before the project is read. */
static int check_on_site(struct preparation *prepared, struct scheduler_cache *answers, bool keep,
                         struct error *err)
{
    if (group_runs(prepared, answers, err) < 0 ||
        named_folders_check(&prepared->sub.plan, &prepared->runs, err) < 0)
        return -1;
    return prepare_runs_dir(answers->store, &prepared->sub.plan, keep, err);
}

int submission_prepare(struct preparation *prepared, struct plan *plan,
                       struct scheduler_cache *answers, bool keep, struct error *err)
{
    const struct store *store = answers->store;
    struct hash same = fingerprint(plan);
    AUTO_SCAN scan = {0};

    submission_adopt(&prepared->sub, store, plan);
    plan = &prepared->sub.plan;
    if (plan_arrive(plan, answers->delivery, err) < 0 ||
        (keep && refuse_repeat(store, &same, err) < 0) || plan_learn(plan, store, err) < 0 ||
        check_on_site(prepared, answers, keep, err) < 0 ||
        plan_freeze(store, plan, answers->delivery, keep, &scan, err) < 0 ||
        inherit_check(store, plan, &scan.manifest, err) < 0 ||
        prepare_on_site(store, plan, &scan.manifest, keep, err) < 0)
        return -1;
    plan_note_code(plan, &scan.manifest);
    if (plan_snapshot(plan) && (keep || prepared->skips_done))
        prepared->inputs = inputs_take(store, plan, &scan.manifest);
    if (prepared->skips_done)
        plan_skip_done(store, plan, &scan.manifest, prepared->inputs, !keep);
    if ((prepared->skips_done && group_runs(prepared, answers, err) < 0) ||
        (keep && json_object_get(plan->head, "reused") &&
         refill_inputs(&prepared->sub, &prepared->runs, err) < 0))
        return -1;
    /* What could not be read may be this very submission, interrupted or done. */
    if (trouble_check(err) < 0)
        return error_wrap(err, "nothing was submitted");
    advise_on_settings(store, plan, keep);

    AUTO_FREE char *token = unique_token(16);
    json_set_text(plan->head, "token", token);
    json_set_text(plan->head, "fingerprint", same.hex);
    json_set_text(plan->head, "version", STINT_VERSION);
    json_set_double(plan->head, "time", clock_now());
    json_object_set_new(plan->head, "submitter", process_identity(getpid()));
    json_set_long(plan->head, "uid", geteuid());
    return 0;
}

enum round_result submission_send(struct preparation *prepared, struct scheduler_cache *answers,
                                  bool verbose, void (*tell_id)(long id), struct error *err)
{
    struct submission *sub = &prepared->sub;
    AUTO_FREE char *program = round_keep_program(sub->store, err);

    if (!program || store_add_plan(sub->store, &sub->plan, err) < 0) {
        sub->plan.id = 0;
        return ROUND_REFUSED;
    }
    if (answers->delivery && !delivery_claim(sub->store, answers->delivery, sub->plan.id, err)) {
        store_withdraw(sub->store, sub->plan.id);
        sub->plan.id = 0;
        return ROUND_OVERTAKEN;
    }
    if (prepared->inputs)
        inputs_save(sub->store, sub->plan.id, prepared->inputs);
    struct round_request request = {.runs = &prepared->runs,
                                    .groups = &prepared->groups,
                                    .program = program,
                                    .verbose = verbose,
                                    .tell_id = tell_id};
    enum round_result result = round_send(sub, &request, answers, err);
    if (result == ROUND_REFUSED) {
        store_withdraw(sub->store, sub->plan.id);
        sub->plan.id = 0;
    }
    return result;
}
