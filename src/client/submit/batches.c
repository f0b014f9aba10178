#include "client/submit/batches.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/submit/job_request.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "jobs/job.h"

/* A set of runs is one argument of the supervisor, and arguments have a length limit. */
enum {
    MOST_SPANS = 4000
};

void groups_free(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        json_decref(groups->items[i].settings);
        ranges_free(&groups->items[i].runs);
        ranges_free(&groups->items[i].needs);
    }
    free(groups->items);
    *groups = (struct groups){0};
}

static char *request_key(const json_t *settings)
{
    AUTO_STRVEC words = {0};

    job_request_words(settings, &words);
    return shell_join(strvec_words(&words));
}

/* One local queue orders all its stages by itself, but an array has one dependency for all. */
static char *group_key(const struct plan *plan, long index, const json_t *settings)
{
    AUTO_FREE char *request = request_key(settings);
    AUTO_RANGES needs = pipeline_needs(plan, index);
    AUTO_FREE char *list = ranges_format(&needs);

    return *request && !settings_in_workers(settings)
               ? xformat("%zu %s %s", run_table_block(&plan->table, index)->stage, list, request)
               : TAKE(request);
}

long run_element(const struct plan *plan, const json_t *settings,
                 const struct scheduler_cache *answers, long index)
{
    const struct platform *platform = platform_of(settings);
    long of_script =
        platform->is_cluster && !settings_in_workers(settings) ? plan_run_element(plan, index) : -1;

    if (of_script >= 0 || settings_in_workers(settings) || !platform->largest_batch)
        return of_script;
    return (index - 1) % platform->largest_batch(answers) + 1;
}

/* Where the numbers start again, so does the array. On some platforms a gap ends it too. */
static bool ends_array(const struct plan *plan, const struct group *group,
                       const struct scheduler_cache *answers, long index)
{
    long element = run_element(plan, group->settings, answers, index);
    long last =
        run_element(plan, group->settings, answers, group->runs.spans[group->runs.count - 1].last);

    return element >= 0 && (platform_of(group->settings)->lacks_sparse_arrays ? element != last + 1
                                                                              : element <= last);
}

static bool is_full(const struct group *group, const struct scheduler_cache *answers)
{
    const struct platform *platform = platform_of(group->settings);

    /* A fresh job would escape an array's throttle, but keeps its place in a chain of single ones.
     */
    if (platform->is_cluster && !platform->requeue && !platform->lacks_dependencies &&
        !settings_in_workers(group->settings) && spec_resumable(group->settings) &&
        spec_max_parallel(group->settings))
        return true;
    /* A script's array may use element 0 too. */
    return group->runs.count == MOST_SPANS ||
           (platform->largest_batch && !settings_in_workers(group->settings) &&
            ranges_size(&group->runs) > platform->largest_batch(answers));
}

/* Of several requests, one that may be refused goes first, so a refusal submits nothing. */
static void put_doubtful_first(struct groups *groups, struct scheduler_cache *cache)
{
    AUTO_JSON *answers = json_object();
    AUTO_STRVEC keys = {0};
    size_t moved = 0;

    for (size_t i = 0; i < groups->count; i++) {
        AUTO_JSON *nameless = json_copy(groups->items[i].settings);
        json_object_del(nameless, KEY(job_name));
        strvec_add_owned(&keys, request_key(nameless));
        json_object_set_new_nocheck(answers, keys.items[i], json_null());
    }
    for (size_t i = 0; json_object_size(answers) > 1 && i < groups->count; i++) {
        struct group group = groups->items[i];
        if (json_is_null(json_object_get(answers, keys.items[i])))
            json_set_bool(answers, keys.items[i], job_could_start(cache, group.settings));
        if (json_get_bool(answers, keys.items[i]))
            continue;
        for (size_t j = i; j > moved; j--)
            groups->items[j] = groups->items[j - 1];
        groups->items[moved++] = group;
    }
}

/* No worker on a cluster could wait for these, and none of them follows a stage there. */
static struct ranges local_runs(const struct plan *plan)
{
    struct ranges runs = {0};

    for (long index = 1; plan->stage_count > 1 && index <= plan->run_count; index++)
        if (!platform_of(plan_stage_of(plan, index)->settings)->is_cluster)
            ranges_add(&runs, index);
    return runs;
}

int groups_make(struct groups *groups, const struct submission *sub, const struct ranges *runs,
                const struct overrides *overrides, struct scheduler_cache *answers,
                struct error *err)
{
    bool all_alike = !sub->plan.job_count && sub->plan.stage_count == 1 &&
                     !sub->plan.stages[0].varies && !strchr(plan_name(&sub->plan), '{') &&
                     !sub->journal.count;
    AUTO_JSON *open_groups = json_object(); /* By request: the group's position, plus one. */
    AUTO_JSON *settings = NULL;
    AUTO_FREE char *key = NULL;

    RANGES_FOREACH (runs, index) {
        if (!settings || !all_alike) {
            json_decref(settings);
            settings = submission_run_settings(sub, index);
            if (overrides && ranges_has(&overrides->runs, index))
                settings_merge(settings, overrides->settings);
            string_replace(&key, group_key(&sub->plan, index, settings));
            if (job_request_check(answers, settings, err) < 0)
                return sub->plan.job_count ? error_wrap(err, "job %zu of the list",
                                                        plan_job_of(&sub->plan, index) + 1)
                                           : -1;
        }
        size_t at = (size_t)json_get_long(open_groups, key);
        if (!at || is_full(&groups->items[at - 1], answers) ||
            ends_array(&sub->plan, &groups->items[at - 1], answers, index)) {
            struct group *group = APPEND(groups->items, groups->count);
            group->settings = json_incref(settings);
            group->stage = run_table_block(&sub->plan.table, index)->stage;
            if (settings_in_workers(settings))
                group->needs = local_runs(&sub->plan);
            else if (platform_of(settings)->is_cluster)
                group->needs = pipeline_needs(&sub->plan, index);
            at = groups->count;
            json_set_long(open_groups, key, (long)at);
        }
        ranges_add(&groups->items[at - 1].runs, index);
    }
    if (sub->plan.stage_count == 1)
        put_doubtful_first(groups, answers);
    return 0;
}
