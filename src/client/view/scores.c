#include "client/view/scores.h"

#include "base/text.h"
#include "client/view/run_metrics.h"
#include "plugins/metrics/number.h"
#include "plugins/search/score.h"

static json_t *means_of(const struct search *search, const struct submission *sub,
                        const struct ranges *peers)
{
    AUTO_FREE struct standing *standings = NULL;
    json_t *means = json_object();
    size_t count = 0;

    RANGES_FOREACH (peers, index) {
        if (sub->runs[index - 1].state != STATE_COMPLETED && !plan_reused(&sub->plan, index))
            return means;
        struct metric_run origin = run_metric_origin(sub, &sub->runs[index - 1]);
        *APPEND(standings, count) = score_standing(search, &origin, index);
    }
    struct standing mean = standings_mean(standings, count);
    for (size_t i = 0; mean.showing == SHOWING_WHOLE && i < search->objective_count; i++) {
        AUTO_FREE char *name = xformat(MEAN_PREFIX "%s", search->objectives[i].name);
        json_object_set_new_nocheck(means, name,
                                    metric_number(search->objectives[i].sign * mean.losses[i]));
    }
    return means;
}

void run_add_scores(json_t *metrics, const struct submission *sub, const struct run *run,
                    json_t *known)
{
    struct search search = search_of(plan_stage_of(&sub->plan, run->index)->settings);

    for (const struct objective *objective = search.objectives;
         objective < search.objectives + search.objective_count; objective++)
        if (objective->pick != PICK_LAST && !json_object_get(metrics, objective->name))
            json_object_set_new_nocheck(
                metrics, objective->name,
                run_best_value(sub, run, objective->metric, objective->pick == PICK_HIGHEST));
    if (!search.takes_means)
        return;
    AUTO_RANGES peers = plan_peers(&sub->plan, run->index);
    AUTO_FREE char *key = xformat("%ld.%ld", sub->plan.id, ranges_at(&peers, 0));
    if (!json_object_get(known, key))
        json_object_set_new(known, key, means_of(&search, sub, &peers));
    json_object_update(metrics, json_object_get(known, key));
}
