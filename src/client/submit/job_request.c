#include "client/submit/job_request.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "config/table.h"
#include "exec/worker/reconcile.h"
#include "jobs/job.h"
#include "jobs/packing.h"

/* What of a run's settings a job is asked for with. */
static json_t *resources_of(const json_t *settings)
{
    json_t *request = json_object();

    for (const struct setting *setting = setting_table; setting->name; setting++) {
        json_t *value = json_object_get(settings, setting->name);
        if (value && (setting->traits & OF_REQUEST || setting->type == VALUE_OPTIONS ||
                      words_find(WORDS(KEY(backend), KEY(nodes), KEY(nproc_per_node), KEY(workers),
                                       KEY(slots), KEY(max_parallel)),
                                 setting->name) >= 0))
            json_object_set(request, setting->name, value);
    }
    json_object_del(request, KEY(time));
    return request;
}

static json_t *request_on(const json_t *settings, long nodes, long seconds)
{
    json_t *request = resources_of(settings);
    struct packing packing = packing_of(settings);
    AUTO_FREE char *time = xformat("%lds", seconds);

    if (platform_of(settings)->is_enclosing)
        return request;
    if (packing.is_shared) {
        for (const char *const *key =
                 WORDS(KEY(nodes), KEY(nproc_per_node), KEY(gpus), KEY(gpus_per_node), KEY(gres));
             *key; key++)
            json_object_del(request, *key);
        return request;
    }
    packing_scale(request, packing.slots, nodes);
    json_set_long(request, KEY(slots), packing.slots);
    json_set_text(request, KEY(time), spec_worker_time_text(settings) ?: seconds ? time : NULL);
    return request;
}

/* On the fewest nodes that can hold its slots. */
static json_t *worker_request(struct scheduler_cache *answers, const json_t *settings, long runs)
{
    enum {
        MOST_NODES_TRIED = 64
    };
    const struct platform *platform = platform_of(settings);
    long slots = packing_of(settings).slots;
    long share = packing_share_of_time(settings, runs);
    long longest = share && platform->longest_time ? platform->longest_time(answers, settings) : 0;
    long seconds = share && longest ? MIN(share, longest) : share;
    bool can_spread = platform->could_start && slots > 1 && settings_shape(settings).nodes == 1;

    for (long nodes = 1; can_spread && nodes <= MIN(slots, MOST_NODES_TRIED); nodes++) {
        if (nodes > 1 && packing_slots_on(slots, nodes, 0) == packing_slots_on(slots, nodes - 1, 0))
            continue;
        json_t *request = request_on(settings, nodes, seconds);
        if (job_could_start(answers, request))
            return request;
        json_decref(request);
    }
    return request_on(settings, 1, seconds);
}

/* Or the run would find out only after it has used all the smaller limits. */
static int check_largest(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    AUTO_JSON *largest = json_copy((json_t *)settings);
    long memory;

    json_set_text(largest, KEY(mem), spec_mem_max(settings));
    json_set_text(largest, KEY(time), spec_time_max_text(settings));
    if (!json_equal(largest, settings) && platform_of(settings)->check(answers, largest, err) < 0)
        return error_wrap(err, "with mem_max or time_max");
    if (!size_parse(spec_mem_max(settings) ?: "", &memory) || memory <= answers->memory_tried)
        return 0;
    answers->memory_tried = memory;
    if (!job_could_start(answers, largest) && job_could_start(answers, settings))
        return error_usage(err, "no job of this run can have %s; lower mem_max",
                           spec_mem_max(settings));
    return 0;
}

int job_request_check(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    const struct platform *platform = platform_of(settings);

    if (platform->check(answers, settings, err) < 0)
        return -1;
    if (!settings_in_workers(settings))
        return check_largest(answers, settings, err);
    AUTO_JSON *request = request_on(settings, 1, 0);
    if (platform->check(answers, request, err) == 0)
        return 0;
    AUTO_JSON *spread = worker_request(answers, settings, 1);
    return platform->check(answers, spread, err) < 0 ? error_wrap(err, "a worker") : 0;
}

/* Runs share their workers if they have the same resources and common set-up. */
static void pool_words(const json_t *settings, struct strvec *words)
{
    AUTO_JSON *request = resources_of(settings);

    if (packing_of(settings).is_shared) {
        platform_of(settings)->request(request, words);
        return;
    }
    json_object_del(request, KEY(job_name));
    strvec_format(words, "%ld %ld", packing_of(settings).slots, settings_shape(settings).gpu_share);
    for (const char *const *key = WORDS(KEY(modules), KEY(conda), KEY(venv), KEY(requirements),
                                        KEY(uv), KEY(pixi), KEY(container), KEY(worker_setup));
         *key; key++) {
        struct strbuf text = {0};
        json_write(&text, json_object_get(settings, *key) ?: json_null());
        strvec_add_owned(words, strbuf_take(&text));
    }
    platform_of(settings)->request(request, words);
}

void job_request_words(const json_t *settings, struct strvec *words)
{
    if (settings_in_workers(settings))
        pool_words(settings, words);
    else if (platform_of(settings)->request)
        platform_of(settings)->request(settings, words);
}

static char *describe_pool(struct scheduler_cache *answers, const struct dispatch *dispatch,
                           struct batch *batch)
{
    AUTO_STRVEC words = {0};
    struct dispatch worker = *dispatch;

    pool_words(dispatch->settings, &words);
    AUTO_FREE char *key = shell_join(strvec_words(&words));
    AUTO_JSON *sized = json_copy((json_t *)dispatch->settings);
    /* A sweep may be extended, but a stage that gathers it needs no room for that. */
    if (spec_needs(sized) || spec_gather(sized))
        json_set_long(sized, KEY(slots), MIN(packing_of(sized).slots, dispatch->count));
    batch->source = json_pack("{ss#so}", "pool", hash_text(key).hex, 12, "request",
                              worker_request(answers, sized, dispatch->count));
    batch->pool = json_get_text(batch->source, "pool");
    worker.settings = batch->request = json_object_get(batch->source, "request");
    worker.command = WORDS("stint", LEADER_ROLE);
    worker.token = "TOKEN";
    worker.count = 1;
    worker.after = worker.needs = NULL;
    return platform_of(dispatch->settings)->describe(answers, &worker, batch);
}

char *job_request_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                           struct batch *batch)
{
    const struct platform *platform = platform_of(dispatch->settings);

    batch->job.cluster = job_cluster_for(answers, dispatch->settings);
    if (settings_in_workers(dispatch->settings))
        return describe_pool(answers, dispatch, batch);
    return platform->describe ? platform->describe(answers, dispatch, batch) : NULL;
}
