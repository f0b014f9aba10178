#include "client/submit/lessons.h"

#include <inttypes.h>

#include "base/ids.h"
#include "base/text.h"
#include "core/pipeline.h"
#include "core/space.h"
#include "core/spec.h"
#include "plugins/search/score.h"
#include "plugins/search/study.h"
#include "store/results.h"

enum {
    /* Every job reads the plan. So many of the best are kept, and at most as many of the rest. */
    MOST_BEST = 1000
};

/* The runs that differ only in `mean_over`, and have ended. */
struct point {
    json_t *params;
    struct standing *runs;
    size_t count;
};

struct findings {
    const json_t *settings;
    struct search search;
    json_t *positions; /* In `points`, by the key of its parameters. */
    struct point *points;
    size_t count;
};

static void findings_free(struct findings *found)
{
    for (size_t i = 0; i < found->count; i++) {
        json_decref(found->points[i].params);
        free(found->points[i].runs);
    }
    free(found->points);
    json_decref(found->positions);
}

static bool shares_a_drawn_parameter(const json_t *settings, const json_t *params)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items)
        if (json_object_get(params, name) && parameter_is_drawn(settings, name, items))
            return true;
    return false;
}

static void add_run(struct findings *found, json_t *params, struct standing standing)
{
    const json_t *over = spec_mean_over(found->settings);

    for (size_t i = 0; i < json_array_size(over); i++)
        json_object_del(params, json_text_at(over, i));
    AUTO_FREE char *key = xformat("%" PRIx64, params_key(params));
    if (!found->count || !found->search.takes_means || !json_object_get(found->positions, key)) {
        json_set_long(found->positions, key, (long)found->count);
        *APPEND(found->points, found->count) = (struct point){.params = json_incref(params)};
    }
    standing.index = json_get_long(found->positions, key);
    struct point *point = &found->points[standing.index];
    *APPEND(point->runs, point->count) = standing;
}

/* How many runs it has that can teach, whether with a value or not. `whole` counts the first. */
static long add_stage(struct findings *found, const struct submission *sub,
                      const struct stage *stage, long *whole)
{
    long count = 0;

    RANGES_FOREACH (&stage->runs, index) {
        long there = index;
        const struct submission *origin = submission_origin(sub, &there);
        struct metric_run run = {.store = sub->store,
                                 .plan = &origin->plan,
                                 .index = there,
                                 .attempts = &origin->runs[there - 1].attempts};
        AUTO_FACTS end = attempt_facts(attempts_last(run.attempts));
        AUTO_JSON *params = plan_run_params(&sub->plan, index);
        if (!end.hosts.count || !shares_a_drawn_parameter(found->settings, params) ||
            (showing_after(end.verdict) == SHOWING_NONE && end.verdict != VERDICT_FAILED))
            continue;
        struct standing standing = score_standing(&found->search, &run, index);
        *whole += standing.showing == SHOWING_WHOLE;
        add_run(found, params, standing);
        count++;
    }
    return count;
}

/* Of a pipeline: the task of the same name, else the last that is judged, else the last. */
static const struct stage *stage_like(const struct plan *earlier, const struct stage *own)
{
    const struct stage *found = &earlier->stages[earlier->stage_count - 1];

    for (size_t i = 0; i < earlier->stage_count; i++) {
        if (text_equal(stage_task(&earlier->stages[i]), stage_task(own)))
            return &earlier->stages[i];
        found = search_of(earlier->stages[i].settings).metric ? &earlier->stages[i] : found;
    }
    return found;
}

static int add_submission(struct findings *found, const struct store *store,
                          const struct stage *stage, const char *word, struct error *err)
{
    const char *number = text_after(word, ids_prefix());
    AUTO_SUBMISSION sub = {0};
    long whole = 0;
    long id;

    if (!number || !number_parse(number, &id) || !store_has(store, id))
        return error_usage(err,
                           "learn_from takes submissions where this one runs, such as %s41, and "
                           "there is no '%s'",
                           ids_prefix(), word);
    if (submission_load(&sub, store, id, err) < 0)
        return -1;
    if (!add_stage(found, &sub, stage_like(&sub.plan, stage), &whole))
        return error_usage(err,
                           "cannot learn from %s: no run of it that has ended has any of the "
                           "parameters that are to be drawn",
                           word);
    if (!whole)
        return error_usage(err, "cannot learn from %s: no run of it has completed with '%s'%s",
                           word, found->search.metric,
                           found->search.objective_count > 1 ? " and the other objectives" : "");
    note("learning from %s, of which %ld run%s completed", word, whole, plural(whole));
    return 0;
}

static json_t *learn_for(const struct store *store, const struct stage *stage, struct error *err)
{
    CLEANUP(findings_free)
    struct findings found = {stage->settings, search_of(stage->settings),
                             .positions = json_object()};
    AUTO_STRVEC ids = {0};

    for (size_t i = 0; i < json_array_size(spec_learn_from(stage->settings)); i++)
        strvec_add_unique(&ids, json_text_at(spec_learn_from(stage->settings), i));
    for (size_t i = 0; i < ids.count; i++)
        if (add_submission(&found, store, stage, ids.items[i], err) < 0)
            return NULL;
    AUTO_FREE struct standing *standings = xcalloc(found.count, sizeof *standings);
    for (size_t i = 0; i < found.count; i++)
        standings[i] = standings_mean(found.points[i].runs, found.points[i].count);
    standings_sort(standings, found.count);
    json_t *lessons = json_array();
    for (size_t i = 0; i < found.count; i += i < MOST_BEST ? 1 : found.count / MOST_BEST)
        json_array_append_new(
            lessons,
            study_lesson(&found.search, found.points[standings[i].index].params, &standings[i]));
    return lessons;
}

int plan_learn(struct plan *plan, const struct store *store, struct error *err)
{
    AUTO_JSON *learnt = json_array();
    bool has_any = false;

    for (size_t i = 0; !json_object_get(plan->head, "learnt") && i < plan->stage_count; i++) {
        json_t *lessons = learn_for(store, &plan->stages[i], err);
        if (!lessons)
            return -1;
        has_any = has_any || json_array_size(lessons);
        json_array_append_new(learnt, lessons);
    }
    return has_any ? json_object_set(plan->head, "learnt", learnt) : 0;
}
