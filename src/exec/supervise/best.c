#include "exec/supervise/best.h"

#include <stdlib.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "core/search.h"
#include "os/folder.h"
#include "plugins/metrics/number.h"
#include "store/records.h"
#include "store/results.h"
#include "store/run_load.h"

void refusal_free(struct refusal *refusal)
{
    string_replace(&refusal->reason, NULL);
}

/* From the history of the run that did the work. `earlier` may have that already. */
static struct attempt_facts read_reused(const struct store *store, const json_t *reused,
                                        struct submission *earlier, struct error *err)
{
    long id = reference_submission(reused);
    long index = json_get_long(reused, "index");

    if (earlier->plan.id != id) {
        submission_free(earlier);
        submission_load(earlier, store, id, err);
    }
    if (!earlier->runs || index < 1 || index > earlier->plan.run_count)
        return (struct attempt_facts){0};
    AUTO_JSON *further = json_incref((json_t *)plan_reused(&earlier->plan, index));
    return further ? read_reused(store, further, earlier, err)
                   : attempt_facts(attempts_last(&earlier->runs[index - 1].attempts));
}

/* Those of its last attempt. The plan learns the run's point on the way. `err` is set if they
 * cannot be read. */
static struct attempt_facts read_end(const struct supervisor *self, long index,
                                     struct submission *earlier, struct error *err)
{
    const struct plan *plan = self->run->plan;
    const json_t *reused = plan_reused(plan, index);
    AUTO_FREE char *records = records_folder(plan, index);
    CLEANUP(attempts_free) struct attempts attempts = {0};

    if (reused)
        return read_reused(self->run->store, reused, earlier, err);
    folder_look_afresh(records);
    attempts_load(&attempts, self->run->store, plan, self->journal, index, err);
    plan_learn_point(plan, index, &attempts);
    return attempt_facts(attempts_last(&attempts));
}

long *best_runs(const struct supervisor *self, const struct stage *stage, size_t *count,
                struct error *err)
{
    const struct plan *plan = self->run->plan;
    struct search search = search_of(stage->settings);
    AUTO_RANGES needs = pipeline_needs(plan, self->run->index);
    AUTO_FREE struct standing *standings = xcalloc((size_t)ranges_size(&needs), sizeof *standings);
    AUTO_SUBMISSION earlier = {0};

    *count = 0;
    RANGES_FOREACH (&needs, index) {
        if (plan_stage_of(plan, index) != stage)
            continue;
        AUTO_FACTS facts = read_end(self, index, &earlier, err);
        if (err->message)
            return NULL;
        double value = 0;
        bool has_value = !search.metric ||
                         metric_as_number(json_object_get(facts.metrics, search.metric), &value);
        standings[*count] = standing_new(index, SHOWING_WHOLE, 0, search.sign * value);
        *count += facts.verdict == VERDICT_COMPLETED && has_value &&
                  standings[*count].showing == SHOWING_WHOLE;
    }
    standings_sort(standings, *count);
    long *runs = xcalloc(*count, sizeof *runs);
    for (size_t i = 0; i < *count; i++)
        runs[i] = standings[i].index;
    return runs;
}

static void inherit(json_t *point, const json_t *earlier)
{
    json_object_update(json_ensure_object(point, "params"), json_object_get(earlier, "params"));
    json_array_extend(json_object_get(point, "follows"), json_object_get(earlier, "follows"));
}

/* All the parameters that the chosen run has, and this one has not. */
static void follow(json_t *point, const struct assignment *run, long chosen)
{
    AUTO_JSON *params = plan_run_params(run->plan, chosen);
    const char *name;
    json_t *value;

    inherit(point, plan_point(run->plan, chosen));
    json_object_update(json_object_get(point, "params"), params);
    json_object_foreach (spec_params(run->settings), name, value)
        json_object_del(json_object_get(point, "params"), name);
    json_array_append_new(json_object_get(point, "follows"), json_integer(chosen));
}

static void choose_from(const struct supervisor *self, const struct stage *stage, json_t *point,
                        struct refusal *refusal)
{
    const struct assignment *run = self->run;
    bool follows = text_equal(spec_best_from(run->settings), stage_task(stage));
    size_t rank =
        follows ? strtoul(json_get_text_or(run->params, RANK_PARAMETER, "1"), NULL, 10) : 1;
    AUTO_ERROR err = {0};
    size_t count;
    AUTO_FREE long *runs = best_runs(self, stage, &count, &err);

    if (err.message)
        *refusal = (struct refusal){VERDICT_FAILED, xformat("not started: %s", err.message)};
    else if (!count)
        *refusal = (struct refusal){
            VERDICT_FAILED,
            xformat("not started, since no run of '%s' has completed%s", stage_task(stage),
                    search_of(stage->settings).metric ? " with a value" : "")};
    else if (rank < 1 || rank > count)
        *refusal = (struct refusal){VERDICT_STOPPED,
                                    xformat("not started, since only %zu run%s of '%s' completed",
                                            count, plural((long)count), stage_task(stage))};
    else if (follows)
        follow(point, run, runs[rank - 1]);
}

bool follows_a_search(const struct assignment *run)
{
    for (const struct stage *stage = run->plan->stages;
         stage < plan_stage_of(run->plan, run->index); stage++)
        if (search_has_study(stage->settings))
            return true;
    return false;
}

static void follow_needs(const struct supervisor *self, json_t *point, struct refusal *refusal)
{
    const struct plan *plan = self->run->plan;
    AUTO_RANGES followed = pipeline_followed(plan, self->run->index);
    AUTO_SUBMISSION earlier = {0};

    RANGES_FOREACH (&followed, index) {
        AUTO_ERROR err = {0};
        AUTO_FACTS facts = read_end(self, index, &earlier, &err);
        if (err.message && !refusal->verdict)
            *refusal = (struct refusal){VERDICT_FAILED, xformat("not started: %s", err.message)};
        if (facts.verdict == VERDICT_STOPPED && !refusal->verdict)
            *refusal = (struct refusal){
                VERDICT_STOPPED,
                xformat("not started, since run %ld.%ld was stopped", plan->id, index)};
        inherit(point, plan_point(plan, index));
    }
}

json_t *best_point(const struct supervisor *self, struct refusal *refusal)
{
    const struct assignment *run = self->run;
    const struct stage *own = plan_stage_of(run->plan, run->index);
    AUTO_JSON *point = json_pack("{s[]}", "follows");

    if (follows_a_search(run) && !plan_point(run->plan, run->index)) {
        follow_needs(self, point, refusal);
        for (const struct stage *stage = run->plan->stages; stage < own && !refusal->verdict;
             stage++)
            if (stage_gathers_search(own, stage))
                choose_from(self, stage, point, refusal);
    }
    return search_gives_points(run->settings) ? TAKE(point) : NULL;
}
