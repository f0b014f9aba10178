#include "client/submit/named_folders.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/naming.h"
#include "core/pipeline.h"
#include "core/template.h"
#include "jobs/observe.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "snapshot/objects.h"
#include "store/folder_claim.h"

/* A value is data: it may not lead out of the folder that it is written in, nor vanish. */
static bool has_plain_names(const char *written, const json_t *values)
{
    AUTO_FREE char *filled = template_fill(written, values);
    AUTO_FREE char *plain = path_normalize(filled);

    return text_equal(filled, plain);
}

static int check_one(const struct plan *plan, long index, const char *dir, struct error *err)
{
    AUTO_JSON *settings = plan_run_settings(plan, index);
    AUTO_JSON *values = naming_values(plan, index, settings);
    const char *written = spec_dir(settings);
    AUTO_FREE char *unknown =
        naming_unknown(path_below(plan_project(plan), written) ?: written, values);
    AUTO_FREE char *real = realpath(dir, NULL);

    if (unknown)
        return error_usage(err, "dir has {%s}, which is not a parameter, nor {name} or {id}",
                           unknown);
    if (!has_plain_names(written, values))
        return error_usage(err, "dir: a value of run %ld is empty or leads out of %s", index,
                           written);
    if (path_below(real ?: dir, plan_project(plan)) ||
        (folder_has(dir, ".git") && !folder_has(dir, CLAIMS_FOLDER)))
        return error_usage(err,
                           "dir: %s holds a project, and cannot be a run's folder; name a folder "
                           "of its own, or work in place with --no-snapshot",
                           dir);
    return real && !file_is_folder(dir) ? error_usage(err, "dir: %s is not a folder", dir) : 0;
}

static int refuse_sharing(long one, long other, const char *dir, struct error *err)
{
    return error_usage(err,
                       "runs %ld and %ld would share the folder %s; put what tells them apart in "
                       "dir, as {param} or {id}",
                       one, other, dir);
}

int named_folders_check(const struct plan *plan, const struct ranges *runs, struct error *err)
{
    AUTO_JSON *owners = json_object();

    RANGES_FOREACH (runs, index) {
        AUTO_FREE char *dir = naming_dir(plan, index);
        if (!dir)
            continue;
        if (check_one(plan, index, dir, err) < 0)
            return -1;
        if (json_object_get(owners, dir))
            return refuse_sharing(json_get_long(owners, dir), index, dir, err);
        json_object_set_new_nocheck(owners, dir, json_integer(index));
    }
    return 0;
}

/* The submission of the latest rival, since many folders in a row will have the same. */
struct rivals {
    struct scheduler_cache *answers;
    struct store store;
    struct submission sub;
};

static void rivals_forget(struct rivals *rivals)
{
    submission_free(&rivals->sub);
    store_close(&rivals->store);
    *rivals = (struct rivals){.answers = rivals->answers};
}

/* The run itself, or one that reads its folder; 0 if all have ended. */
static long first_live_user(const struct submission *sub, long index)
{
    if (run_may_go_on(&sub->runs[index - 1]))
        return index;
    AUTO_RANGES dependants = pipeline_dependants(&sub->plan, index);
    RANGES_FOREACH (&dependants, dependant) {
        long user = first_live_user(sub, dependant);
        if (user)
            return user;
    }
    return 0;
}

static int refuse_if_live(struct rivals *rivals, const char *dir, const struct folder_claim *claim,
                          struct error *err)
{
    struct submission *sub = &rivals->sub;

    if (!claim->home)
        return 0;
    if (!sub->runs || !folder_claim_is_for(claim, &sub->plan, claim->index)) {
        rivals_forget(rivals);
        if (store_open(&rivals->store, claim->home, err) < 0)
            return error_wrap(err, "cannot tell whether %s is in use", dir);
        if (!store_has(&rivals->store, claim->submission))
            return 0;
        if (submission_load(sub, &rivals->store, claim->submission, err) < 0)
            return error_wrap(err, "cannot tell whether %s is in use", dir);
        submission_observe(sub, rivals->answers);
    }
    if (claim->index > sub->plan.run_count || !folder_claim_is_for(claim, &sub->plan, claim->index))
        return 0;
    bool is_on_its_way = !sub->journal.count &&
                         !submission_was_interrupted(sub->store, sub->plan.id, sub->plan.head);
    long user = is_on_its_way ? claim->index : first_live_user(sub, claim->index);
    if (!user)
        return 0;
    bool is_here = text_equal(claim->home, rivals->answers->store->home);
    AUTO_FREE char *reader =
        xformat("is needed by run %ld.%ld, and that ", claim->submission, user);
    return error_usage(err,
                       "%s is the folder of run %ld.%ld%s%s, which %shas not ended; wait for it, "
                       "cancel it, or choose another dir",
                       dir, claim->submission, claim->index, is_here ? "" : " of the store ",
                       is_here ? "" : claim->home, user == claim->index ? "" : reader);
}

struct taking {
    char *dir;
    long number;
    struct folder_claim earlier; /* Zero if that was the same run's. */
};

struct takings {
    struct taking *items;
    size_t count;
};

/* A run goes on from its own files, and one that `extend` adds leaves the others theirs. */
static int refuse_if_mixed(const struct submission *sub, long index, const struct taking *taking,
                           struct error *err)
{
    long other = taking->earlier.index;

    if (sub->runs[index - 1].attempts.count)
        return folder_check_tenant(&sub->plan, index, err);
    return folder_claim_is_for(&taking->earlier, &sub->plan, other) &&
                   other <= sub->plan.run_count &&
                   !run_table_block(&sub->plan.table, other)->replaced_at
               ? refuse_sharing(other, index, taking->dir, err)
               : 0;
}

static int take(const struct submission *sub, long index, struct taking *taking,
                struct rivals *rivals, struct error *err)
{
    struct folder_claim own = folder_claim_of(sub->store, &sub->plan, index);
    int made = 0;

    while (made == 0) {
        folder_claim_free(&taking->earlier);
        taking->earlier = folder_claim_latest(taking->dir);
        own.number = taking->earlier.number + 1;
        if (folder_claim_is_for(&taking->earlier, &sub->plan, index))
            folder_claim_free(&taking->earlier);
        if (refuse_if_live(rivals, taking->dir, &taking->earlier, err) < 0 ||
            refuse_if_mixed(sub, index, taking, err) < 0)
            return -1;
        made = folder_claim_make(taking->dir, &own, err);
    }
    taking->number = made > 0 ? own.number : 0;
    return made > 0 ? 0 : error_usage(err, "dir: %s", err->message);
}

/* A run's folder is left out of later snapshots, so none of the project's code may lie in it. */
static int refuse_if_code(const struct submission *sub, const struct takings *all,
                          struct error *err)
{
    AUTO_MANIFEST code = {0};

    if (!all->count || !plan_snapshot(&sub->plan) ||
        snapshot_load(sub->store, plan_snapshot(&sub->plan), &code, NULL) < 0)
        return 0;
    for (const struct taking *one = all->items; one && one < all->items + all->count; one++) {
        const char *inside = path_below(plan_project(&sub->plan), one->dir);
        bool is_unclaimed = inside && file_exists(one->dir) && !folder_has(one->dir, CLAIMS_FOLDER);
        for (size_t i = 0; is_unclaimed && i < code.count; i++)
            if (item_has_content(&code.items[i]) && path_below(inside, code.items[i].path))
                return error_usage(err,
                                   "dir: %s is part of the project's code; name another folder, "
                                   "or add %s to .gitignore",
                                   code.items[i].path, inside);
    }
    return 0;
}

static int take_all(const struct submission *sub, const struct ranges *named, struct takings *all,
                    struct scheduler_cache *answers, struct error *err)
{
    CLEANUP(rivals_forget) struct rivals rivals = {.answers = answers};
    struct taking *next = all->items;

    RANGES_FOREACH (named, index)
        if (take(sub, index, next++, &rivals, err) < 0)
            return -1;
    /* A rival that has started in the meantime did not see our claim. Any later one will. */
    rivals_forget(&rivals);
    for (const struct taking *one = all->items; one < next; one++)
        if (refuse_if_live(&rivals, one->dir, &one->earlier, err) < 0)
            return -1;
    return 0;
}

static void tell_of_earlier_runs(const struct takings *all)
{
    const struct taking *first = NULL;
    long others = -1;

    for (size_t i = 0; i < all->count; i++) {
        first = first || !all->items[i].earlier.home ? first : &all->items[i];
        others += all->items[i].earlier.home != NULL;
    }
    AUTO_FREE char *more = others > 0 ? xformat("; so it is with %ld more", others) : xstrdup("");
    if (first)
        note("%s was the folder of run %ld.%ld, and what that left stays in it%s", first->dir,
             first->earlier.submission, first->earlier.index, more);
}

int named_folders_claim(const struct submission *sub, const struct ranges *runs,
                        struct scheduler_cache *answers, struct error *err)
{
    AUTO_RANGES named = {0};
    struct takings all = {0};

    RANGES_FOREACH (runs, index) {
        char *dir = naming_dir(&sub->plan, index);
        if (dir) {
            APPEND(all.items, all.count)->dir = dir;
            ranges_add(&named, index);
        }
    }
    bool failed = all.count && (named_folders_check(&sub->plan, &named, err) < 0 ||
                                refuse_if_code(sub, &all, err) < 0 ||
                                take_all(sub, &named, &all, answers, err) < 0);
    if (!failed)
        tell_of_earlier_runs(&all);
    for (size_t i = 0; i < all.count; i++) {
        if (failed && all.items[i].number)
            folder_claim_withdraw(all.items[i].dir, all.items[i].number);
        folder_claim_free(&all.items[i].earlier);
        free(all.items[i].dir);
    }
    free(all.items);
    return failed ? -1 : 0;
}
