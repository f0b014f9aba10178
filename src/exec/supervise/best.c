#include "exec/supervise/best.h"

#include <stdlib.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "core/search.h"
#include "os/folder.h"
#include "plugins/search/score.h"
#include "store/records.h"
#include "store/results.h"
#include "store/run_load.h"

void refusal_free(struct refusal *refusal)
{
    string_replace(&refusal->reason, NULL);
}

/* What is read of the runs that one needs, each in turn. */
struct ends {
    const struct supervisor *self;
    struct submission earlier;
    struct attempts attempts;
};

static void ends_free(struct ends *ends)
{
    submission_free(&ends->earlier);
    attempts_free(&ends->attempts);
}

/* From the history of the run that did the work. */
static struct metric_run read_reused(struct ends *ends, const json_t *reused, struct error *err)
{
    struct submission *earlier = &ends->earlier;
    struct metric_run run = metric_run_of(ends->self->run, &ends->attempts);
    long id = reference_submission(reused);
    long index = json_get_long(reused, "index");

    if (earlier->plan.id != id) {
        submission_free(earlier);
        submission_load(earlier, run.store, id, err);
    }
    if (!earlier->runs || index < 1 || index > earlier->plan.run_count)
        return run;
    AUTO_JSON *further = json_incref((json_t *)plan_reused(&earlier->plan, index));
    run.plan = &earlier->plan;
    run.index = index;
    run.attempts = &earlier->runs[index - 1].attempts;
    return further ? read_reused(ends, further, err) : run;
}

/* Good until the next call. The plan learns the run's point on the way. `err` is set if its
 * attempts cannot be read. */
static struct metric_run read_end(struct ends *ends, long index, struct error *err)
{
    struct metric_run run = metric_run_of(ends->self->run, &ends->attempts);
    const json_t *reused = plan_reused(run.plan, index);
    AUTO_FREE char *records = records_folder(run.plan, index);

    attempts_free(&ends->attempts);
    if (reused)
        return read_reused(ends, reused, err);
    run.index = index;
    folder_look_afresh(records);
    attempts_load(&ends->attempts, run.store, run.plan, ends->self->journal, index, err);
    plan_learn_point(run.plan, index, &ends->attempts);
    return run;
}

/* Peers that were added after this run was made are no part of its mean. */
static struct standing standing_among(const struct plan *plan, const struct standing *by_run,
                                      long index)
{
    AUTO_RANGES peers = plan_peers(plan, index);
    AUTO_FREE struct standing *theirs = NULL;
    size_t count = 0;

    RANGES_FOREACH (&peers, peer)
        if (by_run[peer].index)
            *APPEND(theirs, count) = by_run[peer];
    struct standing mean = standings_mean(theirs, count);
    mean.point = mean.index;
    mean.index = index;
    mean.own_loss = by_run[index].losses[0];
    return mean;
}

long *best_runs(const struct supervisor *self, const struct stage *stage, size_t *count,
                struct error *err)
{
    const struct plan *plan = self->run->plan;
    struct search search = search_of(stage->settings);
    AUTO_RANGES needs = pipeline_needs(plan, self->run->index);
    AUTO_FREE struct standing *by_run = xcalloc((size_t)plan->run_count + 1, sizeof *by_run);
    AUTO_FREE struct standing *standings = xcalloc((size_t)ranges_size(&needs), sizeof *standings);
    CLEANUP(ends_free) struct ends ends = {.self = self};

    *count = 0;
    RANGES_FOREACH (&needs, index) {
        if (plan_stage_of(plan, index) != stage)
            continue;
        struct metric_run run = read_end(&ends, index, err);
        if (err->message)
            return NULL;
        by_run[index] = score_standing(&search, &run, index);
    }
    RANGES_FOREACH (&needs, index) {
        if (!by_run[index].index)
            continue;
        standings[*count] = standing_among(plan, by_run, index);
        *count += standings[*count].showing == SHOWING_WHOLE;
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
        *refusal =
            (struct refusal){VERDICT_FAILED, .reason = xformat("not started: %s", err.message)};
    else if (!count)
        *refusal = (struct refusal){
            VERDICT_FAILED,
            .reason =
                xformat("not started, since no run of '%s' has completed%s", stage_task(stage),
                        search_of(stage->settings).metric ? " with a value" : "")};
    else if (rank < 1 || rank > count)
        *refusal = (struct refusal){
            VERDICT_STOPPED,
            .reason = xformat("not started, since only %zu run%s of '%s' completed", count,
                              plural((long)count), stage_task(stage))};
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
    CLEANUP(ends_free) struct ends ends = {.self = self};

    RANGES_FOREACH (&followed, index) {
        AUTO_ERROR err = {0};
        AUTO_FACTS facts = attempt_facts(attempts_last(read_end(&ends, index, &err).attempts));
        if (err.message && !refusal->verdict)
            *refusal =
                (struct refusal){VERDICT_FAILED, .reason = xformat("not started: %s", err.message)};
        if (facts.verdict == VERDICT_STOPPED && !refusal->verdict)
            *refusal = (struct refusal){
                VERDICT_STOPPED,
                .reason = xformat("not started, since run %ld.%ld was stopped", plan->id, index)};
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
