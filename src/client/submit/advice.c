#include "client/submit/advice.h"

#include <string.h>

#include "base/text.h"
#include "core/search.h"
#include "core/settings.h"
#include "os/file.h"
#include "os/path.h"
#include "platform/local/machine.h"
#include "plugins/metrics/reader.h"
#include "snapshot/objects.h"

enum {
    MANY_FILES = 5000,
    MANY_COPIES = 10,
    NAMES_SHOWN = 8,
    WORDS_EXAMINED = 200,
    MANY_MAILS = 20,
    SHORT_RUN_SECONDS = 15 * 60,
    MANY_SHORT_RUNS = 50,
    MANY_RUNS = 200
};

static void note_list(const char *lead, const struct strvec *names)
{
    AUTO_FREE char *list = strvec_name_some(names, NAMES_SHOWN);

    if (names->count)
        note("%s: %s", lead, list);
}

static void advise_on_named(const struct plan *plan, const struct scan *scan)
{
    AUTO_STRVEC missing = {0};
    AUTO_STRVEC live = {0};
    AUTO_FREE char *checkpoint =
        path_from(plan_subfolder(plan),
                  spec_checkpoint(plan_stage_of(plan, plan->run_count)->settings) ?: "");

    for (size_t i = 0; i < MIN(scan->named.read.count, WORDS_EXAMINED); i++) {
        const char *path = scan->named.read.items[i];
        AUTO_FREE char *original = path_join(plan_project(plan), path);
        if (!text_equal(path, checkpoint) && file_exists(original) &&
            !manifest_provides(&scan->manifest, path))
            strvec_add(&missing, path);
    }
    for (size_t i = 0; i < scan->named.absolute.count; i++) {
        const char *path = scan->named.absolute.items[i];
        const struct item *item =
            manifest_find(&scan->manifest, path_below(plan_project(plan), path));
        if (item && item_has_content(item))
            strvec_add(&live, path);
    }
    note_list("warning: the run will not have these, so if it reads them, give an absolute path or "
              "add them to links",
              &missing);
    note_list("warning: an absolute path names the live file, not the frozen one", &live);
}

void advise_on_snapshot(const struct plan *plan, const struct scan *scan)
{
    AUTO_STRVEC links = {0};
    AUTO_STRVEC copies = {0};
    AUTO_STRVEC large = {0};

    for (size_t i = 0; i < scan->manifest.count; i++) {
        const struct item *item = &scan->manifest.items[i];
        if (item->kind == ITEM_LINKED)
            strvec_add(item->sharing == SHARE_COPY || item->sharing == SHARE_OWN ? &copies
                       : item->sharing == SHARE_CLONE                            ? &large
                                                                                 : &links,
                       item->path);
    }
    note_list("linked, so shared by all runs", &links);
    note_list("ignored, or too large to be code, so not frozen; each run copies it as it starts "
              "(--links shares it)",
              &copies);
    note_list("warning: too large to be code or to copy (see --copy-limit), so linked unless the "
              "file system can clone it; "
              "a run that writes it changes your original",
              &large);
    note_list("named like an output, but the command names it, so each run starts with it (see "
              "--outputs)",
              &scan->taken);
    note_list("named like an output, so each run starts without yours (see --links)",
              &scan->left_out);
    advise_on_named(plan, scan);
    if (scan->manifest.count >= MANY_FILES && plan->run_count >= MANY_COPIES &&
        !SPEC_HAS(plan->stages[0].settings, share_code))
        note("each live run has its own copy of %zu files; with --share-code they have one between "
             "them",
             scan->manifest.count);
}

void advise_on_extension(const struct store *store, const struct plan *plan, const json_t *params)
{
    AUTO_MANIFEST code = {0};
    AUTO_STRVEC missing = {0};
    const char *name;
    json_t *items;

    if (!plan_snapshot(plan) || snapshot_load(store, plan_snapshot(plan), &code, NULL) < 0)
        return;
    json_object_foreach ((json_t *)params, name, items) {
        for (size_t i = 0; i < MIN(json_array_size(items), WORDS_EXAMINED); i++) {
            const char *value = json_text_at(items, i);
            AUTO_FREE char *path =
                strchr("/~", *value) ? NULL : path_from(plan_subfolder(plan), value);
            AUTO_FREE char *original = path && *path ? path_join(plan_project(plan), path) : NULL;
            if (original && file_exists(original) && !manifest_provides(&code, path))
                strvec_add(&missing, path);
        }
    }
    note_list("warning: not in the frozen code, so the new runs will not have it; give an absolute "
              "path, or submit anew",
              &missing);
}

void advise_on_sending(const struct scan *scan)
{
    note_list("named like an output, so not sent", &scan->left_out);
    note_list("warning: these are paths of this machine, which the host may not have",
              &scan->named.absolute);
}

static void advise_on_quota(const struct store *store, bool remember)
{
    AUTO_FREE char *marker = store_path(store, STORE_QUOTA_NOTICE);

    if (file_exists(marker))
        return;
    note("runs go to %s/runs, where a quota may be small or nodes may not write; to move them, set "
         "runs_dir (such as $SCRATCH/stint) in your profile",
         store->home);
    if (remember)
        file_write(marker, "", 0, 0644, NULL);
}

static void advise_on_workers(const struct plan *plan, const json_t *settings)
{
    long limit = spec_time(settings);
    bool are_short = limit && limit <= SHORT_RUN_SECONDS;

    if (!SPEC_HAS(settings, workers) && !settings_in_workers(settings) && !spec_script(settings) &&
        plan->run_count >= (are_short ? MANY_SHORT_RUNS : MANY_RUNS) && (are_short || !limit))
        note("these %ld runs get a job each; %s--workers 8 would carry them in 8 jobs, with "
             "no wait between runs",
             plan->run_count, are_short ? "" : "if they are short, ");
}

static void name_axis(const json_t *settings)
{
    struct search search = search_of(settings);
    const json_t *patterns = spec_metrics(settings);
    const char *name;
    json_t *pattern;

    json_object_foreach ((json_t *)patterns, name, pattern)
        if (metric_axis_of(name) != NO_AXIS)
            return;
    if (search.rungs.count && !search.rungs.axis && json_object_get(patterns, search.metric))
        note("early_stop counts the values of '%s', so runs are first compared once they have "
             "printed %ld; to go by steps, add a pattern named step or epoch to metrics",
             search.metric, (long)search.rungs.steps[0]);
}

void advise_on_settings(const struct store *store, const struct plan *plan, bool remember)
{
    AUTO_JSON *settings = plan_run_settings(plan, plan->run_count);
    const char *mail = spec_mail_type(settings);
    bool leaves_gpus =
        settings_shape(settings).gpus_per_node < 0 && !demand_depends_on_gpus(settings);

    for (size_t i = 0; i < plan->stage_count; i++)
        name_axis(plan->stages[i].settings);
    if (!platform_of(settings)->is_cluster) {
        if (plan->run_count > 1 && leaves_gpus && machine_may_have_gpus())
            note("these runs ask for no GPUs, so each sees all of them; --gpus 1 gives each its "
                 "own");
        return;
    }
    if (mail && !spec_script(settings) && !strstr(mail, "NONE") && plan->run_count > MANY_MAILS)
        note("warning: mail comes for each of the %ld runs; --mail-type FAIL or NONE sends less",
             plan->run_count);
    advise_on_workers(plan, settings);
    if (!SPEC_HAS(settings, runs_dir))
        advise_on_quota(store, remember);
}
