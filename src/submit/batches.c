#include "submit/batches.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/settings.h"

/* A set of runs is one argument of the supervisor, and arguments have a length limit. */
enum {
    MOST_SPANS = 4000
};

void groups_free(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        json_decref(groups->items[i].settings);
        ranges_free(&groups->items[i].runs);
    }
    free(groups->items);
    *groups = (struct groups){0};
}

static char *request_key(const json_t *settings)
{
    const struct backend *backend = backend_of(settings);
    AUTO_STRVEC words = {0};

    if (backend->request)
        backend->request(settings, &words);
    return shell_join(strvec_words(&words));
}

static bool is_full(const struct group *group, const struct inquiry *inquiry)
{
    const struct backend *backend = backend_of(group->settings);

    return group->runs.count == MOST_SPANS ||
           (backend->largest_batch && ranges_size(&group->runs) >= backend->largest_batch(inquiry));
}

/* With several requests, one that Slurm may refuse goes first, so that a refusal submits nothing.
 */
static void put_doubtful_first(struct groups *groups)
{
    AUTO_JSON *answers = json_object();
    AUTO_STRVEC keys = {0};
    size_t moved = 0;

    for (size_t i = 0; i < groups->count; i++) {
        AUTO_JSON *nameless = json_copy(groups->items[i].settings);
        json_object_del(nameless, "job_name");
        strvec_add_owned(&keys, request_key(nameless));
        json_object_set_new_nocheck(answers, keys.items[i], json_null());
    }
    for (size_t i = 0; json_object_size(answers) > 1 && i < groups->count; i++) {
        struct group group = groups->items[i];
        if (json_is_null(json_object_get(answers, keys.items[i])))
            json_set_bool(answers, keys.items[i],
                          backend_of(group.settings)->could_start(group.settings));
        if (json_get_bool(answers, keys.items[i]))
            continue;
        for (size_t j = i; j > moved; j--)
            groups->items[j] = groups->items[j - 1];
        groups->items[moved++] = group;
    }
}

int groups_make(struct groups *groups, const struct submission *sub, const struct ranges *runs,
                const json_t *overrides, struct inquiry *inquiry, struct error *err)
{
    bool all_alike = !sub->plan.job_count && sub->journal.count <= 1;
    AUTO_JSON *open_groups = json_object(); /* By request: the group's position, plus one. */
    AUTO_JSON *settings = NULL;
    AUTO_FREE char *key = NULL;

    RANGES_FOREACH (runs, index) {
        if (!settings || !all_alike) {
            json_decref(settings);
            settings = submission_run_settings(sub, index);
            settings_merge(settings, overrides);
            string_replace(&key, request_key(settings));
            if (backend_of(settings)->check(inquiry, settings, err) < 0)
                return sub->plan.job_count
                           ? error_wrap(err, "job %ld of the list",
                                        (index - 1) / sub->plan.stages[0].points + 1)
                           : -1;
        }
        size_t at = (size_t)json_get_long(open_groups, key);
        if (!at || is_full(&groups->items[at - 1], inquiry)) {
            APPEND(groups->items, groups->count)->settings = json_incref(settings);
            at = groups->count;
            json_set_long(open_groups, key, (long)at);
        }
        ranges_add(&groups->items[at - 1].runs, index);
    }
    put_doubtful_first(groups);
    return 0;
}

static size_t max_parallel(const struct groups *groups)
{
    return groups->count ? (size_t)settings_number(groups->items[0].settings, "max_parallel", 0)
                         : 0;
}

size_t lane_count(const struct groups *groups)
{
    return MIN(max_parallel(groups), groups->count);
}

long lane_throttle(const struct groups *groups, size_t lane)
{
    size_t lanes = lane_count(groups);

    return lanes ? (long)(max_parallel(groups) / lanes + (lane < max_parallel(groups) % lanes)) : 0;
}

void supervisor_words(const char *program, const struct submission *sub, long round,
                      const struct ranges *runs, struct strvec *words)
{
    strvec_add_all(words, WORDS(program, "internal-supervise", sub->store->home));
    strvec_format(words, "%ld", sub->plan.id);
    strvec_format(words, "%ld", round);
    strvec_add_owned(words, ranges_format(runs));
}
