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

/* Each needs `samples`, or else a metric. */
static const struct {
    const char *key;
    bool needs_samples;
    const char *advice;
} dependencies[] = {
    {KEY(sampler), true, "says how runs are drawn; add samples, their number"},
    {KEY(sample_seed), true, "is for drawing runs; add samples, their number"},
    {KEY(learn_from), true, "is for drawing runs; add samples, their number"},
    {KEY(learn_from), false, "learns from a metric; add minimize or maximize"},
    {KEY(mean_over), false, "judges runs by a metric's mean; add minimize or maximize"},
    {KEY(early_stop), false, "compares runs by a metric; add minimize or maximize"},
};

static int refuse(const json_t *places, const char *key, const char *fault, struct error *err)
{
    const char *place = json_get_text(places, key);

    return error_usage(err, "%s%s%s %s", place ? place : "", place ? ": " : "", key, fault);
}

static int refuse_placing(const json_t *settings, const char *key, const char *advice,
                          struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items)
        if (parameter_is_drawn(settings, name, items) &&
            template_places(json_get_text_or(settings, key, ""), name))
            return error_usage(err,
                               "%s is settled at submission, so it cannot follow '%s', which is "
                               "drawn as the run starts%s",
                               key, name, advice);
    return 0;
}

int search_check_space(const json_t *settings, struct error *err)
{
    AUTO_SPACE space = {0};

    if (space_of(&space, settings, err) < 0 ||
        refuse_placing(settings, KEY(dir), "; use {id}", err) < 0)
        return -1;
    for (const char *const *key = variable_settings; *key; key++)
        if (refuse_placing(settings, *key, "", err) < 0)
            return -1;
    return space.count > 0;
}

static int check_draws(const json_t *settings, const json_t *places, struct error *err)
{
    int draws = search_check_space(settings, err);

    if (draws <= 0)
        return draws
                   ?: refuse(places, KEY(samples),
                             "needs a parameter to draw, such as 'lr=loguniform(1e-5,1e-2)' or "
                             "opt=adam,sgd; in a pipeline, set it in the task that has those",
                             err);
    if (spec_learn_from(settings) && search_of(settings).is_random)
        return refuse(places, KEY(learn_from), "is of no use to random draws; drop sampler", err);
    if (json_array_size(spec_zip(settings)))
        return refuse(places, KEY(samples), "draws each parameter by itself, so drop zip", err);
    if (spec_sampler(settings) && !text_equal(spec_sampler(settings), "random") &&
        !search_of(settings).metric)
        return refuse(places, KEY(sampler), "learns from a metric; add minimize or maximize", err);
    return 0;
}

static int check_objectives(const json_t *settings, const json_t *places, struct error *err)
{
    struct search search = search_of(settings);
    const char *key = SPEC_HAS(settings, maximize) ? KEY(maximize) : KEY(minimize);
    size_t count = 0;

    for (const char *const *goal = WORDS(KEY(minimize), KEY(maximize)); *goal; goal++) {
        const json_t *names = json_object_get(settings, *goal);
        count += json_is_string(names) + json_array_size(names);
    }
    AUTO_FREE char *too_many =
        xformat("makes %zu objectives, and a search has at most %d", count, MOST_OBJECTIVES);
    if (count > MOST_OBJECTIVES)
        return refuse(places, key, too_many, err);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *twice =
            xformat("names '%s' as an objective again", search.objectives[i].name);
        for (size_t j = 0; j < i; j++)
            if (text_equal(search.objectives[i].name, search.objectives[j].name))
                return refuse(places, key, twice, err);
    }
    if (search.rungs.count && count > 1)
        return refuse(places, KEY(early_stop),
                      "compares runs by one metric, so it cannot serve several objectives", err);
    return 0;
}

static int check_means(const json_t *settings, const json_t *places, struct error *err)
{
    const json_t *over = spec_mean_over(settings);

    for (size_t i = 0; i < json_array_size(over); i++) {
        const char *name = json_text_at(over, i);
        const json_t *items = json_object_get(spec_params(settings), name);
        bool is_drawn = SPEC_HAS(settings, samples) && (is_distribution(json_text_at(items, 0)) ||
                                                        parameter_is_drawn(settings, name, items));
        AUTO_FREE char *fault = xformat("needs a list of values for '%s'%s, such as %s=0..2", name,
                                        is_drawn ? " that is the same for every point" : "", name);
        if (!items || is_drawn)
            return refuse(places, KEY(mean_over), fault, err);
    }
    return 0;
}

int search_check(const json_t *settings, const json_t *places, struct error *err)
{
    struct search search = search_of(settings);

    for (size_t i = 0; i < COUNT_OF(dependencies); i++)
        if (json_object_get(settings, dependencies[i].key) &&
            !(dependencies[i].needs_samples ? search.samples != 0 : search.metric != NULL))
            return refuse(places, dependencies[i].key, dependencies[i].advice, err);
    if (search.rungs.count && SPEC_HAS(settings, trials))
        return refuse(places, KEY(early_stop), "cannot judge repeated trials; drop one of them",
                      err);
    if (check_objectives(settings, places, err) < 0 || check_means(settings, places, err) < 0)
        return -1;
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

static int check_sharing(const struct plan *plan, const struct stage *stage, struct error *err)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(stage->settings), name, items) {
        if (!parameter_is_drawn(stage->settings, name, items))
            continue;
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
    if (plan->job_count && search_of(settings).takes_means)
        return error_usage(err, "mean_over goes by parameters, so it cannot judge a list of jobs");
    if (!samples)
        return 0;
    if (plan->job_count || json_object_get(plan->head, "sweep") ||
        json_object_get(spec_script(settings), "array"))
        return error_usage(err, "samples draws every run, so it cannot be combined with a list of "
                                "jobs, 'without', another task's cases, or a script's --array");
    if (space_of(&space, settings, err) < 0 || check_sharing(plan, stage, err) < 0)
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
                   KEY(mean_over), KEY(learn_from), KEY(early_stop), KEY(budget), KEY(best),
                   KEY(best_from), KEY(follows_best));
         *key; key++)
        json_object_set_new(layer, *key, json_null());
}

void search_choose_order(json_t *head)
{
    size_t i;
    json_t *layers;

    json_array_foreach (json_object_get(head, "stages"), i, layers) {
        AUTO_JSON *settings = layers_merge(layers, NULL);
        if (SPEC_HAS(settings, early_stop) && !SPEC_HAS(settings, samples))
            json_set_bool(head, "scattered", true);
    }
}
