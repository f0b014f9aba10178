#include "client/submit/garbage.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/submit/old_checkpoints.h"
#include "client/submit/reliance.h"
#include "core/naming.h"
#include "core/pipeline.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/progress.h"
#include "os/publish.h"
#include "plugins/environment/environment.h"
#include "plugins/search/study_file.h"
#include "snapshot/objects.h"
#include "snapshot/shared_code.h"
#include "store/folder_claim.h"
#include "store/records.h"
#include "store/results.h"
#include "store/trouble.h"

/* What deleting some trees would free, and whether another run has its `dir` in them. */
struct survey {
    atomic_long bytes;
    char *_Atomic named_dir;
};

/* A program may have copied a named folder, claims and all. */
static bool is_named_dir(const char *folder)
{
    AUTO_FOLDER_CLAIM claim = folder_claim_latest(folder);
    AUTO_STORE store = {0};
    AUTO_PLAN plan = {0};

    if (!claim.home || store_open(&store, claim.home, NULL) < 0 ||
        store_load_plan(&store, claim.submission, &plan, NULL) < 0 || claim.index < 1 ||
        claim.index > plan.run_count || !folder_claim_is_for(&claim, &plan, claim.index))
        return true;
    AUTO_FREE char *dir = naming_dir(&plan, claim.index);
    AUTO_FREE char *named = dir ? realpath(dir, NULL) : NULL;
    AUTO_FREE char *real = realpath(folder, NULL);
    return !named || text_equal(named, real);
}

static void survey_path(const char *path, const struct stat *info, void *context)
{
    struct survey *survey = context;
    bool has_claims = S_ISDIR(info->st_mode) && text_equal(path_name(path), CLAIMS_FOLDER);
    AUTO_FREE char *folder = has_claims ? path_parent(path) : NULL;

    /* A file with several names is freed with the last of them. */
    survey->bytes += S_ISREG(info->st_mode) ? info->st_size / (long)MAX(info->st_nlink, 1) : 0;
    if (folder && !survey->named_dir && is_named_dir(folder))
        free(atomic_exchange(&survey->named_dir, TAKE(folder)));
}

void collection_free(struct collection *freed)
{
    mentions_free(&freed->mentions);
    free(freed->named_dir);
}

/* 1 if it must stay, for the folder that `named_dir` then has. */
static int discard(const char *path, struct collection *freed, struct error *err)
{
    struct survey survey = {0};

    tree_survey(path, survey_path, &survey);
    string_replace(&freed->named_dir, survey.named_dir);
    if (freed->named_dir)
        return 1;
    freed->bytes += survey.bytes;
    freed->things++;
    return freed->dry_run ? 0 : tree_remove(path, err);
}

static bool is_new(const char *path, const struct collection *freed)
{
    struct stat info;

    return lstat(path, &info) < 0 || (double)info.st_mtime > clock_now() - freed->grace;
}

static void mark(json_t *used, const char *name)
{
    if (name)
        json_set_bool(used, name, true);
}

/* Marks, by hash, the snapshot of every submission and the binaries of those that may still run. */
static int mark_submissions(struct scheduler_cache *answers, json_t *used, struct error *err)
{
    for (long id = store_last_id(answers->store); id > 0; id--) {
        AUTO_SUBMISSION sub = {0};
        if (!store_has(answers->store, id))
            continue;
        if (submission_open(&sub, answers, id, err) < 0)
            return -1;
        mark(used, plan_snapshot(&sub.plan));
        mark(used, json_get_text(snapshot_git(&sub.plan), "snapshot"));
        struct tally tally = submission_tally(&sub, NULL);
        bool may_run = tally.counts[STATE_PENDING] || tally.counts[STATE_RUNNING] ||
                       tally.counts[STATE_UNSUBMITTED];
        /* `rerun` builds a missing environment or image again, but `resume` cannot. */
        for (size_t i = 0;
             i < sub.plan.stage_count && tally.counts[STATE_COMPLETED] < sub.plan.run_count; i++) {
            const json_t *settings = sub.plan.stages[i].settings;
            struct environment environment = environment_of(settings);
            mark(used, environment.key);
            mark(used, environment.uv.key);
            mark(used, environment.pixi.key);
            for (const char *const *key = WORDS("image", "archive"); *key; key++)
                mark(used, path_name(json_get_text_or(spec_container(settings), *key, "")));
        }
        for (size_t i = 0; may_run && i < sub.journal.count; i++) {
            AUTO_FREE char *folder =
                path_parent(sub.journal.entries[i].program ? sub.journal.entries[i].program : "");
            json_set_bool(used, path_name(folder), true);
        }
    }
    return trouble_check(err);
}

static int mark_objects(const struct store *store, const char *snapshot, json_t *used,
                        struct error *err)
{
    AUTO_MANIFEST manifest = {0};

    if (snapshot_load(store, snapshot, &manifest, err) < 0)
        return error_wrap(err, "no files were freed, since there is no telling what is in use");
    for (size_t i = 0; i < manifest.count; i++)
        json_set_bool(used, manifest.items[i].hash.hex, true);
    return 0;
}

/* Removes a folder's entries whose hash is not in use. `stamp` is the file whose age counts. */
static int sweep(const struct store *store, const char *name, const char *stamp, const json_t *used,
                 struct strvec *kept, struct collection *freed, struct error *err)
{
    AUTO_FREE char *folder = path_join(store->home, name);
    AUTO_STRVEC names = {0};

    if (folder_list(folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *hash = xstrndup(names.items[i], HASH_LENGTH);
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_FREE char *dated = path_join(path, stamp);
        bool temporary = is_temporary_name(names.items[i]);
        if (!temporary && !used)
            continue;
        if (!json_object_get(used, hash) && !is_new(dated, freed)) {
            /* First, so that a half-removed environment never passes for a whole one. */
            AUTO_FREE char *ready = path_join(path, ENVIRONMENT_READY);
            if (!freed->dry_run)
                unlink(ready);
            if (discard(path, freed, err) < 0)
                return -1;
        } else if (kept && !temporary) {
            strvec_add(kept, hash);
        }
    }
    return 0;
}

int collect_unreferenced(struct scheduler_cache *answers, struct collection *freed,
                         struct error *err)
{
    const struct store *store = answers->store;
    AUTO_JSON *used = json_object();
    AUTO_STRVEC snapshots = {0};

    if (mark_submissions(answers, used, err) < 0)
        return error_wrap(err, "nothing was freed, since there is no telling what is in use");
    /* Manifests go first, so that one that exists always has all its files. */
    if (sweep(store, STORE_SNAPSHOTS, "", used, &snapshots, freed, err) < 0)
        return -1;
    for (size_t i = 0; i < snapshots.count; i++)
        if (mark_objects(store, snapshots.items[i], used, err) < 0)
            return -1;
    for (int digit = 0; digit < 16; digit++) {
        AUTO_FREE char *folder = xformat(STORE_OBJECT_GROUP, "0123456789abcdef"[digit]);
        if (sweep(store, folder, "", used, NULL, freed, err) < 0)
            return -1;
    }
    if (sweep(store, STORE_ENVIRONMENTS, "", used, NULL, freed, err) < 0 ||
        sweep(store, STORE_IMAGES, "", used, NULL, freed, err) < 0)
        return -1;
    return sweep(store, STORE_PROGRAMS, "stint", used, NULL, freed, err) < 0
               ? -1
               : sweep(store, STORE_CACHE, "", NULL, NULL, freed, err);
}

/* A run also reads what the runs that it needs have needed. */
static int refuse_if_needed(const struct submission *sub, const struct ranges *runs,
                            struct error *err)
{
    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (!run_may_go_on(run) && run->state != STATE_UNSUBMITTED)
            continue;
        AUTO_RANGES ancestors = pipeline_ancestors(&sub->plan, run->index);
        RANGES_FOREACH (&ancestors, index)
            if (ranges_has(runs, index) && !ranges_has(runs, run->index))
                return error_usage(err,
                                   "run %ld.%ld needs run %ld.%ld and has not ended; wait for it, "
                                   "or cancel it first",
                                   sub->plan.id, run->index, sub->plan.id, index);
    }
    return 0;
}

/* As discard. With a swept parameter in runs_dir, the runs' folders lie apart from the rest. */
static int discard_whole(const struct submission *sub, struct collection *freed, struct error *err)
{
    AUTO_FREE char *root = runs_root(&sub->plan);
    AUTO_JSON *seen = json_object();

    for (long index = 1;
         json_object_get(sub->plan.head, "runs_below") && index <= sub->plan.run_count; index++) {
        AUTO_FREE char *enclosure = run_enclosure(&sub->plan, index);
        AUTO_FREE char *above = path_parent(enclosure);
        int result = text_equal(above, root) || json_object_get(seen, above)
                         ? 0
                         : discard(above, freed, err);
        if (result)
            return result;
        json_object_set_nocheck(seen, above, json_true());
    }
    return discard(root, freed, err);
}

int collect_runs(struct submission *sub, const struct ranges *runs, struct collection *freed,
                 struct ranges *deleted, struct error *err)
{
    RANGES_FOREACH (runs, index)
        if (run_may_go_on(&sub->runs[index - 1]))
            return error_usage(err, "run %ld.%ld has not ended; cancel it first", sub->plan.id,
                               index);
    if (refuse_if_needed(sub, runs, err) < 0 ||
        check_reliance(sub, runs, &(struct reliance_check){freed->leaving, freed->consent, NULL},
                       &freed->mentions, err) < 0)
        return -1;
    if (trouble_check(err) < 0)
        return error_wrap(err, "the files of submission %ld were left", sub->plan.id);
    results_save(sub);
    if (sub->unsaved)
        return error_set(err,
                         "cannot copy the results of submission %ld into the history, so its files "
                         "were left; free some space first",
                         sub->plan.id);
    if (ranges_size(runs) == sub->plan.run_count) {
        strvec_format(freed->leaving, "%ld", sub->plan.id);
        /* `extend` and `resume` go by a search's study, which lies among its records. */
        int result =
            !freed->forget && plan_has_study(&sub->plan) ? 1 : discard_whole(sub, freed, err);
        if (!result)
            ranges_add_span(deleted, 1, sub->plan.run_count);
        if (result <= 0)
            return result;
    }
    AUTO_PROGRESS progress = {"deleting runs", .total = (size_t)ranges_size(runs)};
    RANGES_FOREACH (runs, index) {
        progress_step(&progress);
        if (plan_reused(&sub->plan, index)) {
            note("the files of run %ld.%ld are those of run %s, so they stay", sub->plan.id, index,
                 json_get_text_or(plan_reused(&sub->plan, index), "id", "?"));
            continue;
        }
        AUTO_FREE char *folder = run_enclosure(&sub->plan, index);
        AUTO_FREE char *records = records_folder(&sub->plan, index);
        int result = discard(folder, freed, err) ?: discard(records, freed, err);
        if (result < 0)
            return -1;
        if (result)
            note("the files of run %ld.%ld stay, since another run has %s as its dir", sub->plan.id,
                 index, freed->named_dir);
        else
            ranges_add(deleted, index);
    }
    if (!freed->dry_run)
        shared_code_leave(&sub->plan, 0);
    return 0;
}

int spare_needed(const struct submission *sub, struct ranges *runs, bool goes_whole,
                 struct collection *freed, struct error *err)
{
    AUTO_FREE bool *is_spared = xcalloc((size_t)sub->plan.run_count + 1, sizeof *is_spared);
    struct reliance_check check = {freed->leaving, freed->consent, is_spared};
    AUTO_RANGES before = *runs;
    long needed = 0;

    *runs = (struct ranges){0};
    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (state_is_success(run->state) || (goes_whole && ranges_has(&before, run->index)))
            continue;
        AUTO_RANGES ancestors = pipeline_ancestors(&sub->plan, run->index);
        RANGES_FOREACH (&ancestors, index) {
            needed += !is_spared[index] && ranges_has(&before, index);
            is_spared[index] = true;
        }
    }
    if (needed)
        note("submission %ld has %ld run%s that an unfinished stage needs, so those files stay",
             sub->plan.id, needed, plural(needed));
    if (check_reliance(sub, &before, &check, &freed->mentions, err) < 0)
        return -1;
    RANGES_FOREACH (&before, index)
        if (!is_spared[index])
            ranges_add(runs, index);
    return 0;
}

/* A command may reach them by any way, so only the path from the run's folder on is looked for. */
static void spare_named(const struct assignment *run, struct strvec *old, struct collection *freed)
{
    AUTO_FREE char *dir = naming_dir(run->plan, run->index);
    AUTO_FREE char *enclosure = run_enclosure(run->plan, run->index);
    AUTO_FREE char *top = dir ? xstrdup(dir) : path_parent(enclosure);
    AUTO_FREE char *above = path_parent(top);

    if (!old->count || !is_mentioned(&freed->mentions, run->store, path_below(above, run->folder)))
        return;
    for (size_t i = old->count; i-- > 0;) {
        if (!is_mentioned(&freed->mentions, run->store, path_below(above, old->items[i])))
            continue;
        note("%s stays, since a submission names it", old->items[i]);
        strvec_remove(old, i);
    }
}

int collect_checkpoints(const struct submission *sub, const struct ranges *runs,
                        const char *pattern, struct collection *freed, struct strvec *deleted,
                        struct error *err)
{
    long counts[CHECKPOINTS_ELSEWHERE + 1] = {0};

    RANGES_FOREACH (runs, index) {
        if (plan_reused(&sub->plan, index) || !sub->runs[index - 1].attempts.count)
            continue;
        AUTO_ASSIGNMENT run =
            assignment_new(sub->store, &sub->plan, &sub->journal, (long)sub->journal.count, index);
        AUTO_STRVEC old = {0};
        json_set_text(run.settings, KEY(checkpoint), pattern);
        counts[old_checkpoints(&run, sub->runs[index - 1].state == STATE_COMPLETED, &old)]++;
        spare_named(&run, &old, freed);
        if (trouble_check(err) < 0)
            return error_wrap(err, "the checkpoints of run %s were left", run.id);
        for (size_t i = 0; i < old.count; i++) {
            int result = discard(old.items[i], freed, err);
            if (result < 0)
                return -1;
            if (!result)
                strvec_add(deleted, old.items[i]);
        }
    }
    if (counts[CHECKPOINTS_UNKNOWN])
        note("no checkpoints are known of %ld run%s of submission %ld; name them, as in --pattern "
             "'out/step-*.pt'",
             counts[CHECKPOINTS_UNKNOWN], plural(counts[CHECKPOINTS_UNKNOWN]), sub->plan.id);
    if (counts[CHECKPOINTS_ELSEWHERE])
        note("submission %ld has %ld run%s with checkpoints in a folder that others may use, which "
             "gc leaves",
             sub->plan.id, counts[CHECKPOINTS_ELSEWHERE], plural(counts[CHECKPOINTS_ELSEWHERE]));
    return 0;
}
