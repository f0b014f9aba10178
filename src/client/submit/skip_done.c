#include "client/submit/skip_done.h"

#include <stdlib.h>

#include "base/text.h"
#include "client/submit/done_index.h"
#include "client/submit/identity.h"
#include "client/submit/inputs.h"
#include "client/submit/reuse.h"
#include "core/pipeline.h"
#include "os/pool.h"
#include "os/progress.h"
#include "snapshot/objects.h"
#include "snapshot/outputs.h"
#include "store/folder_claim.h"
#include "store/journal_file.h"
#include "store/records.h"

enum {
    NAMES_SHOWN = 4,
    LINES_SHOWN = 20,
    SUBMISSIONS_COMPARED = 500,
    RUNS_FOR_A_THREAD = 64
};

struct earlier {
    struct plan plan; /* It has no runs if it cannot be read. */
    struct journal journal;
    json_t *inputs;
    bool had_other_variables; /* Than any of our runs would have now. */
};

struct matching {
    const struct store *store;
    struct plan *plan;
    const struct manifest *code;
    const json_t *inputs;
    struct earlier **earlier; /* By id, as far as they have been read. */
    long last_id;
    struct strvec variables;
};

static void matching_free(struct matching *self)
{
    for (long id = 1; id <= self->last_id; id++) {
        if (!self->earlier[id])
            continue;
        plan_free(&self->earlier[id]->plan);
        journal_free(&self->earlier[id]->journal);
        json_decref(self->earlier[id]->inputs);
        free(self->earlier[id]);
    }
    free(self->earlier);
    strvec_free(&self->variables);
}

static struct earlier *earlier_of(struct matching *self, long id)
{
    if (self->earlier[id])
        return self->earlier[id];
    struct earlier *old = self->earlier[id] = xcalloc(1, sizeof *old);
    if (!store_has(self->store, id) || store_load_plan(self->store, id, &old->plan, NULL) < 0 ||
        journal_load(self->store, id, &old->journal, NULL) < 0)
        plan_free(&old->plan);
    old->inputs = inputs_load(self->store, id);
    AUTO_STRVEC changed = {0};
    if (old->plan.run_count)
        variables_differences(&self->variables, &old->plan, &old->journal, &changed);
    old->had_other_variables = changed.count;
    return old;
}

/* NULL if there are no names. */
static char *objection_with(const char *lead, const struct strvec *names)
{
    AUTO_FREE char *list = strvec_name_some(names, NAMES_SHOWN);

    return names->count ? xformat("%s%s", lead, list) : NULL;
}

static uint64_t folders_read(const struct plan *plan, long index)
{
    AUTO_RANGES needs = pipeline_needs(plan, index);
    uint64_t key = 0;

    RANGES_FOREACH (&needs, needed) {
        AUTO_FREE char *folder = run_folder(plan, needed);
        key += hash_number(folder, 0);
    }
    return key;
}

static char *other_settings(const struct matching *self, long index, const struct earlier *old,
                            long old_index)
{
    AUTO_JSON *ours = plan_run_settings(self->plan, index);
    AUTO_JSON *theirs = plan_run_settings(&old->plan, old_index);
    AUTO_STRVEC names = {0};

    journal_apply_overrides(&old->journal, (long)old->journal.count, old_index, theirs);
    work_differences(ours, theirs, &names);
    return objection_with("had other settings: ", &names);
}

static char *other_inputs(const struct matching *self, long index, const struct earlier *old,
                          long old_index, const struct attempt *last)
{
    AUTO_FACTS facts = attempt_some_facts(last, WORDS(FACT_KEY(ended)));
    /* Of a run that was added later, the record does not say what was absent. */
    bool is_original = old->journal.count && ranges_has(&old->journal.entries[0].runs, old_index);
    AUTO_STRVEC paths = {0};
    AUTO_STRVEC used = {0};
    AUTO_STRVEC variables = {0};

    if (!old->inputs)
        return xstrdup("has no record of its files that are not frozen");
    inputs_differences(self->plan, self->code, index, self->inputs, old->inputs,
                       is_original ? facts.ended : 0, &paths);
    if (old->had_other_variables)
        variables_of_run(self->plan, index, &used);
    variables_differences(&used, &old->plan, &old->journal, &variables);
    return objection_with("is older than a change to ", &paths)
               ?: objection_with("had other variables: ", &variables);
}

/* Why a run of the same identity will not do, or NULL. */
static char *objection_to(const struct matching *self, long index, const struct earlier *old,
                          long old_index)
{
    CLEANUP(run_free)
    struct run run = {.index = old_index, .ticket = journal_ticket(&old->journal, old_index)};

    run_read_on(&run, &old->plan, NULL);
    const struct attempt *last = attempts_last(&run.attempts);
    if (!last)
        return xstrdup("has not started, or its files are gone");
    if (last->verdict != VERDICT_COMPLETED)
        return xstrdup("has not completed");
    if (attempt_has_caveat(last))
        return xstrdup("has completed only with a caveat");
    if (folder_was_passed_on(&old->plan, old_index) ||
        !outputs_are_there(&old->plan, old_index, last, true))
        return xstrdup("has lost its folder, or files of it");
    if (folders_read(self->plan, index) != folders_read(&old->plan, old_index))
        return xstrdup("was made from other runs");
    /* `resume` may have changed them. */
    char *changed = old->journal.count > 1 ? other_settings(self, index, old, old_index) : NULL;
    return changed ?: other_inputs(self, index, old, old_index, last);
}

/* A run, and an earlier one of the same identity. */
struct candidate {
    long index;
    const struct earlier *old; /* NULL if that is gone. */
    long old_index;
    bool will_do;
};

struct judging {
    const struct matching *matching;
    struct candidate *candidates;
    struct progress *progress;
};

static struct candidate candidate_at(struct matching *self, long index, const json_t *match)
{
    long id = json_integer_value(json_array_get(match, 0));
    long old_index = json_integer_value(json_array_get(match, 1));
    const struct earlier *old = match && id <= self->last_id ? earlier_of(self, id) : NULL;

    return (struct candidate){index, old && old_index <= old->plan.run_count ? old : NULL,
                              .old_index = old_index};
}

static bool will_do(const struct matching *self, const struct candidate *one)
{
    if (!one->old)
        return false;
    AUTO_JSON *ours = plan_run_params(self->plan, one->index);
    AUTO_JSON *theirs = plan_run_params(&one->old->plan, one->old_index);
    AUTO_FREE char *objection = objection_to(self, one->index, one->old, one->old_index);
    return !objection && (json_equal(ours, theirs) || params_key(ours) == params_key(theirs));
}

static void judge(size_t item, size_t worker, void *context)
{
    const struct judging *all = context;

    (void)worker;
    all->candidates[item].will_do = will_do(all->matching, &all->candidates[item]);
    progress_step(all->progress);
}

/* Each run's likeliest, side by side. Not for a later stage, which depends on what is taken. */
static struct candidate *judge_likeliest(struct matching *self, const json_t *found)
{
    size_t count = (size_t)self->plan->run_count;
    struct candidate *candidates = xcalloc(count, sizeof *candidates);
    AUTO_PROGRESS progress = {"looking at earlier runs", .total = count};

    for (long index = 1; index <= self->plan->run_count; index++) {
        const json_t *matches = json_array_get(found, (size_t)index);
        if (plan_stage_of(self->plan, index) == self->plan->stages)
            candidates[index - 1] =
                candidate_at(self, index, json_array_get(matches, json_array_size(matches) - 1));
    }
    pool_run(count, count / RUNS_FOR_A_THREAD, judge,
             &(struct judging){self, candidates, &progress});
    return candidates;
}

static void take_over(struct matching *self, const uint64_t *identities)
{
    struct plan *plan = self->plan;
    AUTO_JSON *found = done_index_find(self->store, identities, plan->run_count + 1);
    AUTO_FREE struct candidate *judged = judge_likeliest(self, found);

    for (long index = 1; index <= plan->run_count; index++) {
        json_t *matches = json_array_get(found, (size_t)index);
        const struct candidate *known = &judged[index - 1];
        for (size_t at = json_array_size(matches);
             at-- > 0 && !plan_reused(plan, index) && run_follows_only_reused(plan, index);) {
            struct candidate one = candidate_at(self, index, json_array_get(matches, at));
            bool is_known = one.old == known->old && one.old_index == known->old_index;
            if (is_known ? !known->will_do : !will_do(self, &one))
                continue;
            json_set_bool(plan_mark_reused(plan, index, &one.old->plan, one.old_index), "same",
                          true);
            /* A value that is listed twice asks for two runs. */
            json_array_remove(matches, at);
        }
    }
}

static int compare_numbers(const void *one, const void *other)
{
    return (*(const long *)one > *(const long *)other) -
           (*(const long *)one < *(const long *)other);
}

/* Such as "1-4,7", from a JSON list of different numbers in any order. */
static char *list_runs(const json_t *numbers)
{
    size_t count = json_array_size(numbers);
    AUTO_FREE long *sorted = xcalloc(count, sizeof *sorted);
    AUTO_RANGES runs = {0};

    for (size_t i = 0; i < count; i++)
        sorted[i] = (long)json_integer_value(json_array_get(numbers, i));
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    for (size_t i = 0; i < count; i++)
        ranges_add(&runs, sorted[i]);
    return ranges_format(&runs);
}

static void file_under(json_t *lists, const char *key, long number)
{
    if (!json_object_get(lists, key))
        json_object_set_new_nocheck(lists, key, json_array());
    json_array_append_new(json_object_get(lists, key), json_integer(number));
}

static void tell_taken(const struct plan *plan, bool dry_run)
{
    AUTO_JSON *ours = json_object();
    AUTO_JSON *theirs = json_object();
    long taken = 0;
    const char *id;
    json_t *numbers;

    for (long index = 1; index <= plan->run_count; index++) {
        const json_t *reused = plan_reused(plan, index);
        if (!json_get_bool(reused, "same"))
            continue;
        AUTO_FREE char *origin = xformat("%ld", reference_submission(reused));
        file_under(ours, origin, index);
        file_under(theirs, origin, json_get_long(reused, "index"));
        taken++;
    }
    json_object_foreach (ours, id, numbers) {
        AUTO_FREE char *own = list_runs(numbers);
        AUTO_FREE char *earlier = list_runs(json_object_get(theirs, id));
        const char *ending = plural((long)json_array_size(numbers));
        note("%s over run%s %s.%s as run%s %s", dry_run ? "this would take" : "taking", ending, id,
             earlier, ending, own);
    }
    note("%ld of %ld run%s done already%s", taken, plan->run_count,
         plan->run_count == 1 ? " is" : "s are",
         taken || dry_run ? "" : "; with --dry-run it says why");
}

static char *other_code(const struct matching *self, const struct earlier *old)
{
    AUTO_MANIFEST code = {0};
    AUTO_STRVEC paths = {0};

    if (!plan_snapshot(&old->plan))
        return xstrdup("was not frozen");
    if (snapshot_load(self->store, plan_snapshot(&old->plan), &code, NULL) < 0)
        return xstrdup("has lost its code");
    code_differences(self->code, &code, &paths);
    if (!paths.count && !text_equal(plan_subfolder(self->plan), plan_subfolder(&old->plan)))
        return xstrdup("was submitted from another folder");
    return objection_with("had other code: ", &paths);
}

/* Explains the runs in `open`, which is by likeness, that `old` has a like one of. */
static void explain_by(struct matching *self, const struct earlier *old, json_t *open,
                       json_t *reasons)
{
    AUTO_FREE char *code = NULL;
    bool has_compared = false;

    for (long theirs = old->plan.run_count; theirs > 0 && json_object_size(open); theirs--) {
        AUTO_FREE char *key = run_likeness(&old->plan, theirs, NULL);
        const json_t *ours = plan_reused(&old->plan, theirs) ? NULL : json_object_get(open, key);
        if (ours && !has_compared)
            code = other_code(self, old);
        has_compared = has_compared || ours;
        for (size_t i = 0; i < json_array_size(ours); i++) {
            long index = (long)json_integer_value(json_array_get(ours, i));
            bool starts_alike = json_equal(plan_continued(self->plan, index) ?: json_null(),
                                           plan_continued(&old->plan, theirs) ?: json_null());
            AUTO_FREE char *objection =
                xstrdup(code)
                    ?: other_settings(self, index, old, theirs)
                    ?: xstrdup(starts_alike ? NULL : "did not start from the same files")
                    ?: objection_to(self, index, old, theirs)
                    ?: xstrdup("stands in for another run, or ran in place");
            AUTO_FREE char *reason =
                xformat("the like of it in submission %ld %s", old->plan.id, objection);
            file_under(reasons, reason, index);
        }
        if (ours)
            json_object_del(open, key);
    }
}

static void explain(struct matching *self)
{
    const struct plan *plan = self->plan;
    AUTO_JSON *open = json_object();
    AUTO_JSON *reasons = json_object();
    long oldest = MAX(self->last_id - SUBMISSIONS_COMPARED, 0);
    size_t shown = 0;
    const char *key;
    json_t *numbers;

    for (long index = 1; index <= plan->run_count; index++) {
        if (plan_reused(plan, index))
            continue;
        const char *reason = run_lacks_identity(plan, index);
        AUTO_FREE char *like = run_likeness(plan, index, NULL);
        if (!reason && !run_follows_only_reused(plan, index))
            reason = "it needs a run that is made anew";
        file_under(reason ? reasons : open, reason ?: like, index);
    }
    for (long id = self->last_id; id > oldest && json_object_size(open); id--) {
        const struct earlier *old = earlier_of(self, id);
        if (old->plan.run_count && text_equal(plan_project(&old->plan), plan_project(plan)))
            explain_by(self, old, open, reasons);
    }
    json_object_foreach (open, key, numbers)
        for (size_t i = 0; i < json_array_size(numbers); i++)
            file_under(reasons,
                       oldest ? "no recent run of this project had its task and parameters"
                              : "no earlier run of this project had its task and parameters",
                       (long)json_integer_value(json_array_get(numbers, i)));
    json_object_foreach (reasons, key, numbers) {
        AUTO_FREE char *list = list_runs(numbers);
        if (shown++ < LINES_SHOWN)
            note("no match for run%s %s: %s", plural((long)json_array_size(numbers)), list, key);
        for (size_t i = 0; i < json_array_size(numbers); i++) {
            AUTO_FREE char *index = xformat("%lld", json_integer_value(json_array_get(numbers, i)));
            json_set_text(json_ensure_object(plan->head, "not_done"), index, key);
        }
    }
    if (shown > LINES_SHOWN)
        note("there are %zu more reasons; --json gives each run's", shown - LINES_SHOWN);
}

void plan_skip_done(const struct store *store, struct plan *plan, const struct manifest *code,
                    const json_t *inputs, bool dry_run)
{
    long last_id = store_last_id(store);
    CLEANUP(matching_free)
    struct matching self = {store,
                            plan,
                            code,
                            inputs,
                            xcalloc((size_t)last_id + 1, sizeof(struct earlier *)),
                            .last_id = last_id};
    AUTO_FREE uint64_t *identities = plan_identities(plan);

    variables_of_plan(plan, &self.variables);
    if (last_id)
        take_over(&self, identities);
    tell_taken(plan, dry_run);
    if (dry_run)
        explain(&self);
}
