#include "config/search_check.h"

#include "base/text.h"
#include "config/stages.h"
#include "core/pipeline.h"
#include "core/search.h"
#include "core/settings.h"
#include "core/space.h"
#include "core/sweep.h"
#include "core/template.h"
#include "core/varied.h"

/* Each needs the setting beside it. */
static const struct {
    const char *key;
    const char *needed;
    const char *advice;
} dependencies[] = {
    {KEY(sampler), KEY(samples), "says how runs are drawn; add samples, their number"},
    {KEY(sample_seed), KEY(samples), "is for drawing runs; add samples, their number"},
    {KEY(early_stop), NULL, "compares runs by a metric; add minimize or maximize"},
};

static int refuse(const json_t *places, const char *key, const char *fault, struct error *err)
{
    const char *place = json_get_text(places, key);

    return error_usage(err, "%s%s%s %s", place ? place : "", place ? ": " : "", key, fault);
}

static int refuse_placing(const json_t *settings, const char *key, const struct space *space,
                          const char *advice, struct error *err)
{
    for (size_t i = 0; i < space->count; i++)
        if (template_places(json_get_text_or(settings, key, ""), space->dimensions[i].name))
            return error_usage(err,
                               "%s is settled at submission, so it cannot follow '%s', which is "
                               "drawn as the run starts%s",
                               key, space->dimensions[i].name, advice);
    return 0;
}

static int check_draws(const json_t *settings, const json_t *places, struct error *err)
{
    AUTO_SPACE space = {0};

    if (space_of(&space, settings, err) < 0)
        return -1;
    if (!space.count)
        return refuse(places, KEY(samples),
                      "needs a parameter to draw, such as 'lr=loguniform(1e-5,1e-2)' or "
                      "opt=adam,sgd; in a pipeline, set it in the task that has those",
                      err);
    if (refuse_placing(settings, KEY(dir), &space, "; use {id}", err) < 0)
        return -1;
    for (const char *const *key = variable_settings; *key; key++)
        if (refuse_placing(settings, *key, &space, "", err) < 0)
            return -1;
    if (json_array_size(spec_zip(settings)))
        return refuse(places, KEY(samples), "draws each parameter by itself, so drop zip", err);
    if (text_equal(spec_sampler(settings), "tpe") && !search_of(settings).metric)
        return refuse(places, KEY(sampler), "tpe learns from a metric; add minimize or maximize",
                      err);
    return 0;
}

int search_check(const json_t *settings, const json_t *places, struct error *err)
{
    struct search search = search_of(settings);

    for (size_t i = 0; i < COUNT_OF(dependencies); i++)
        if (json_object_get(settings, dependencies[i].key) &&
            !(dependencies[i].needed ? search.samples != 0 : search.metric != NULL))
            return refuse(places, dependencies[i].key, dependencies[i].advice, err);
    if (SPEC_HAS(settings, early_stop) && !search.first_rung)
        return refuse(places, KEY(early_stop), "is the step of the first comparison, from 1 up",
                      err);
    if (search.first_rung && SPEC_HAS(settings, trials))
        return refuse(places, KEY(early_stop), "cannot judge repeated trials; drop one of them",
                      err);
    return search.samples ? check_draws(settings, places, err) : 0;
}

/* Adds the tasks in `list` that have a metric. */
static void find_ranked(const json_t *stages, const json_t *list, struct strvec *ranked)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_JSON *theirs = layers_merge(stages_find(stages, json_text_at(list, i)), NULL);
        if (search_of(theirs).metric)
            strvec_add_unique(ranked, json_text_at(list, i));
    }
}

static void gather_instead(json_t *resolved, const json_t *settings, const char *task)
{
    AUTO_STRVEC needs = {0};
    AUTO_STRVEC gather = {0};

    json_add_to_strvec(spec_needs(settings), &needs);
    json_add_to_strvec(spec_gather(settings), &gather);
    strvec_remove(&needs, (size_t)words_find(strvec_words(&needs), task));
    strvec_add_unique(&gather, task);
    json_object_set_new(resolved, KEY(needs), json_words(strvec_words(&needs)));
    json_object_set_new(resolved, KEY(gather), json_words(strvec_words(&gather)));
    json_set_text(resolved, KEY(best_from), task);
    json_object_set_new(json_ensure_object(resolved, KEY(params)), RANK_PARAMETER,
                        json_pack("[[iIi]]", 1, (json_int_t)spec_best(settings), 0));
}

static int link_best(const json_t *stages, json_t *layers, const json_t *places, struct error *err)
{
    json_t *resolved = json_ensure_object(layers, "resolved");
    AUTO_STRVEC needed = {0};
    AUTO_STRVEC gathered = {0};

    /* Under `rerun`, these are still there from the first time. */
    json_object_del(spec_params(resolved), RANK_PARAMETER);
    for (const char *const *key = WORDS(KEY(needs), KEY(gather), KEY(best_from), KEY(follows_best));
         *key; key++)
        json_object_del(resolved, *key);
    AUTO_JSON *settings = layers_merge(layers, NULL);
    if (!SPEC_HAS(settings, best))
        return 0;
    find_ranked(stages, spec_needs(settings), &needed);
    find_ranked(stages, spec_gather(settings), &gathered);
    if (needed.count > 1 || needed.count + gathered.count == 0)
        return refuse(places, KEY(best),
                      "takes runs from one task that has minimize or maximize; name that under "
                      "needs or gather",
                      err);
    if (needed.count && json_object_get(spec_params(settings), RANK_PARAMETER))
        return refuse(places, KEY(best),
                      "counts the ranks in a parameter of that name; rename yours", err);
    if (needed.count)
        gather_instead(resolved, settings, needed.items[0]);
    return 0;
}

/* "follows_best" lists the parameters that come with the chosen run, and are not the stage's own.
 */
static int link_followers(const json_t *stages, json_t *layers, struct error *err)
{
    AUTO_JSON *without_flags = json_copy(layers);
    AUTO_STRVEC names = {0};

    json_object_del(without_flags, "flags");
    AUTO_JSON *settings = layers_merge(without_flags, NULL);
    const json_t *needs = spec_needs(settings);
    if (spec_best_from(settings)) {
        AUTO_JSON *theirs = layers_merge(stages_find(stages, spec_best_from(settings)), NULL);
        json_get_keys(spec_params(theirs), &names);
        json_add_to_strvec(spec_follows_best(theirs), &names);
    }
    for (size_t i = 0; i < json_array_size(needs); i++) {
        AUTO_JSON *theirs = layers_merge(stages_find(stages, json_text_at(needs, i)), NULL);
        if (search_of(theirs).samples)
            return error_usage(err,
                               "task '%s' needs '%s', which is a search; add 'best: N' to follow "
                               "its N best runs, or gather it",
                               json_get_text(layers, "name"), json_text_at(needs, i));
        json_add_to_strvec(spec_follows_best(theirs), &names);
    }
    if (!names.count && !spec_best_from(settings))
        return 0;
    for (size_t i = names.count; i-- > 0;)
        if (json_object_get(spec_params(settings), names.items[i]))
            strvec_remove(&names, i);
    strvec_add_unique(&names, RANK_PARAMETER);
    return json_object_set_new(json_ensure_object(layers, "resolved"), KEY(follows_best),
                               json_words(strvec_words(&names)));
}

int search_link_stages(json_t *stages, const json_t *places, struct error *err)
{
    size_t i;
    json_t *layers;

    json_array_foreach (stages, i, layers)
        if (link_best(stages, layers, json_array_get(places, i), err) < 0 ||
            link_followers(stages, layers, err) < 0)
            return -1;
    return 0;
}

static int check_sharing(const struct plan *plan, const struct stage *stage,
                         const struct space *space, struct error *err)
{
    for (size_t i = 0; i < space->count; i++) {
        const char *name = space->dimensions[i].name;
        if (spec_follows_best(stage->settings) && text_equal(name, RANK_PARAMETER))
            return error_usage(err, "task '%s' is a search itself, so it can follow only 'best: 1'",
                               stage_task(stage));
        for (const struct stage *other = plan->stages; other < plan->stages + plan->stage_count;
             other++)
            if (!search_of(other->settings).samples &&
                json_object_get(spec_params(other->settings), name))
                return error_usage(err,
                                   "'%s' is drawn for each run of '%s', so task '%s' cannot have "
                                   "it too; rename one",
                                   name, stage_task(stage), stage_task(other));
    }
    return 0;
}

static void note_plain_texts(const json_t *settings)
{
    const char *const *lookalikes = WORDS("uniform(", "int(", "normal(", "choice(", "interval(");
    bool draws = search_of(settings).samples;
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items) {
        const char *text = json_text_at(items, 0);
        if (sweep_value_count(items) > 1)
            continue;
        if (!draws && space_takes(items))
            note("warning: without samples, %s=%s is passed as that text", name, text);
        else if (draws && !space_takes(items) && text_contains_any(text, lookalikes))
            note("warning: %s=%s is passed as that text; the distributions are uniform, "
                 "loguniform and randint, and a list is a choice",
                 name, text);
    }
}

static int check_stage(const struct plan *plan, const struct stage *stage, struct error *err)
{
    const json_t *settings = stage->settings;
    long samples = search_of(settings).samples;
    AUTO_SPACE space = {0};

    if (search_has_study(settings))
        note_plain_texts(settings);
    if (!samples)
        return 0;
    if (plan->job_count || json_object_get(plan->head, "sweep") ||
        json_object_get(spec_script(settings), "array"))
        return error_usage(err, "samples draws every run, so it cannot be combined with a list of "
                                "jobs or cases, 'without', or a script's --array");
    if (space_of(&space, settings, err) < 0 || check_sharing(plan, stage, &space, err) < 0)
        return -1;
    if ((double)samples > space_size(&space))
        note("warning: there are only %.0f different points, so some of the %ld runs will repeat "
             "one",
             space_size(&space), samples);
    return 0;
}

int search_check_plan(const struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->stage_count; i++)
        if (check_stage(plan, &plan->stages[i], err) < 0)
            return -1;
    return 0;
}

void search_leave_out(json_t *layer)
{
    for (const char *const *key =
             WORDS(KEY(minimize), KEY(maximize), KEY(samples), KEY(sampler), KEY(sample_seed),
                   KEY(early_stop), KEY(budget), KEY(best), KEY(best_from), KEY(follows_best));
         *key; key++)
        json_object_set_new(layer, *key, json_null());
}

static json_t *block_of(const struct plan *plan, size_t number)
{
    const json_t *settings = plan->stages[number].settings;

    return json_pack("{sIsO*sO*sO*}", "stage", (json_int_t)number, "params", spec_params(settings),
                     "zip", spec_zip(settings), "samples", json_object_get(settings, KEY(samples)));
}

json_t *search_extension(const struct plan *plan, long samples, struct error *err)
{
    AUTO_FREE bool *grows = xcalloc(plan->stage_count, sizeof *grows);
    size_t searched = plan->stage_count;

    while (searched-- > 0 && !search_of(plan->stages[searched].settings).samples)
        continue;
    if (searched > plan->stage_count)
        return error_usage(err, "submission %ld is a grid, not a search; give the values to add",
                           plan->id),
               NULL;
    json_t *blocks = json_pack("[o]", block_of(plan, searched));
    json_set_long(json_array_get(blocks, 0), "samples", samples);
    grows[searched] = true;
    for (size_t own = searched + 1; own < plan->stage_count; own++) {
        for (size_t i = searched; i < own; i++)
            for (const char *const *key = WORDS(KEY(needs), KEY(gather)); grows[i] && *key; key++)
                grows[own] = grows[own] || stage_names(&plan->stages[own], *key, &plan->stages[i]);
        AUTO_JSON *block = block_of(plan, own);
        json_set_bool(block, "afresh", true);
        if (grows[own])
            json_array_append(blocks, block);
    }
    return json_pack("{sIso}", "first", (json_int_t)plan->run_count + 1, "blocks", blocks);
}
