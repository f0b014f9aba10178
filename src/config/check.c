#include "config/check.h"

#include "base/text.h"
#include "config/passing.h"
#include "core/framework.h"
#include "core/script.h"
#include "core/sweep.h"

enum {
    MOST_RANKS = 100000
};

PRINTF(4, 5)
static int refuse(const json_t *places, const char *key, struct error *err, const char *format, ...)
{
    const char *place = json_get_text(places, key);
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    return error_usage(err, "%s%s%s", place ? place : "", place ? ": " : "", text);
}

static int check_zip(const json_t *settings, const json_t *places, struct error *err)
{
    const json_t *zip = spec_zip(settings);
    const json_t *params = spec_params(settings);
    long expected = sweep_value_count(json_object_get(params, json_text_at(zip, 0)));

    for (size_t i = 0; i < json_array_size(zip); i++) {
        const char *name = json_text_at(zip, i);
        const json_t *items = json_object_get(params, name);
        if (!items)
            return refuse(places, KEY(zip), err, "zip names '%s', which is not a parameter", name);
        if (sweep_value_count(items) != expected)
            return refuse(places, KEY(zip), err,
                          "zipped parameters need equal counts, but '%s' has %ld and '%s' has %ld",
                          json_text_at(zip, 0), expected, name, sweep_value_count(items));
    }
    return 0;
}

static int check_shape(const json_t *settings, const json_t *places, struct error *err)
{
    struct shape shape = settings_shape(settings);
    long total = gpu_request_count(spec_gpus(settings) ?: "0");
    bool rank_for_each_gpu = text_equal(json_get_text(settings, KEY(nproc_per_node)), "gpu");

    if (total % shape.nodes)
        return refuse(places, KEY(gpus), err,
                      "%ld GPUs do not divide among %ld nodes; use gpus_per_node", total,
                      shape.nodes);
    if (rank_for_each_gpu && shape.gpus_per_node < 0 && platform_of(settings)->is_cluster)
        return refuse(places, KEY(nproc_per_node), err,
                      "a rank for each GPU needs their number; add gpus_per_node");
    if (SPEC_HAS(settings, mem_per_gpu) && shape.gpus_per_node <= 0)
        return refuse(places, KEY(mem_per_gpu), err,
                      "mem_per_gpu needs GPUs; add gpus_per_node, or use mem");
    if (shape.nodes * shape.ranks_per_node > MOST_RANKS)
        return refuse(places, KEY(nproc_per_node), err, "a run can have at most %d ranks",
                      MOST_RANKS);
    return 0;
}

static int check_joining(const json_t *settings, const json_t *places, struct error *err)
{
    struct shape shape = settings_shape(settings);
    long port;
    AUTO_FREE char *master = settings_master(settings, &port);

    if (!SPEC_HAS(settings, node_rank))
        return SPEC_HAS(settings, master)
                   ? refuse(places, KEY(master), err,
                            "master is for machines joined by hand; add --node-rank")
                   : 0;
    if (platform_of(settings)->is_cluster)
        return refuse(places, KEY(node_rank), err,
                      "%s places the nodes itself; to join machines by hand, add -P local",
                      platform_of(settings)->title);
    if (!master)
        return refuse(places, KEY(master), err,
                      "--node-rank needs --master HOST or HOST:PORT, the machine of node 0");
    if (!shape.distributed)
        return refuse(places, KEY(node_rank), err,
                      "node_rank needs the number of nodes; give --nodes");
    if (shape.first_node >= shape.nodes)
        return refuse(places, KEY(node_rank), err,
                      "node_rank counts from 0, so with --nodes %ld the last is %ld", shape.nodes,
                      shape.nodes - 1);
    return 0;
}

static int check_growth(const json_t *settings, const json_t *places, struct error *err)
{
    static const char *const pairs[][2] = {{KEY(mem_max), KEY(mem)}, {KEY(time_max), KEY(time)}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *most = pairs[i][0];
        if (!json_object_get(settings, most))
            continue;
        if (!json_object_get(settings, pairs[i][1]))
            return refuse(places, most, err, "%s needs a limit to start from; add --%s", most,
                          pairs[i][1]);
        if (settings_in_workers(settings))
            return refuse(places, most, err, "%s is for a run with a job of its own; drop it%s",
                          most, spec_workers(settings) ? ", or use --workers 0" : "");
    }
    return 0;
}

static int check_packing(const json_t *settings, const json_t *places, struct error *err)
{
    struct shape shape = settings_shape(settings);
    const char *gpus = spec_gpus(settings) ? KEY(gpus) : KEY(gpus_per_node);
    long longest = spec_worker_time(settings);

    if (shape.gpu_share && shape.nodes > 1)
        return refuse(places, gpus, err, "a run of several nodes cannot have a share of a GPU");
    if (settings_in_workers(settings) && spec_script(settings) && !platform_of(settings)->is_shared)
        return refuse(places, KEY(workers), err,
                      "a batch script needs a job of its own, so it cannot run in a worker; use "
                      "-P %s --workers 0",
                      script_platform(spec_script(settings))->name);
    if (settings_in_workers(settings) && longest && spec_time(settings) > longest &&
        !spec_resumable(settings))
        return refuse(places, KEY(worker_time), err,
                      "a run of %s can never finish in a worker of %s; raise --worker-time, lower "
                      "--time or add --resumable",
                      spec_time_text(settings), spec_worker_time_text(settings));
    if (!platform_of(settings)->is_cluster || settings_in_workers(settings))
        return 0;
    if (shape.gpu_share)
        return refuse(places, gpus, err,
                      "%s gives a job whole GPUs, so runs share one only in workers; add "
                      "--workers N",
                      platform_of(settings)->title);
    for (const char *const *key = WORDS(KEY(slots), KEY(worker_time)); *key; key++)
        if (json_object_get(settings, *key) && !SPEC_HAS(settings, workers))
            return refuse(places, *key, err, "%s is for workers; add --workers N", *key);
    return 0;
}

static int check_long_run(const json_t *settings, const json_t *places, struct error *err)
{
    long limit = spec_time(settings);
    long least = spec_time_min(settings);
    const char *typed = spec_time_min_text(settings);
    AUTO_JSON *whole = json_copy((json_t *)settings);

    /* A script's --time-min is its scheduler's own, and is left to it. */
    if (spec_script(settings))
        return spec_spare_nodes(settings)
                   ? refuse(places, KEY(spare_nodes), err,
                            "a script starts its own steps, which would use the spare nodes too; "
                            "make it a task, or drop spare_nodes")
                   : 0;
    for (const char *const *key = WORDS(KEY(time_min), KEY(spare_nodes)); *key; key++)
        if (settings_in_workers(settings) &&
            (settings_seconds(settings, *key) || settings_number(settings, *key, 0)))
            return refuse(places, *key, err,
                          "%s is for a run with a job of its own; drop it, or use --workers 0",
                          *key);
    framework_add_defaults(whole);
    if (least && !spec_resumable(whole))
        return refuse(places, KEY(time_min), err,
                      "a run that may get only %s must be able to continue; add --resumable",
                      typed);
    if (limit && least > limit)
        return refuse(
            places, KEY(time_min), err,
            "time_min (%s) is longer than the time limit (%s); lower --time-min or raise --time",
            typed, spec_time_text(settings));
    if (least && spec_warn(settings) >= least)
        return refuse(
            places, KEY(warn), err,
            "warn (%s) must be shorter than time_min (%s); lower --warn or raise --time-min",
            spec_warn_text(settings), typed);
    return 0;
}

static int check_events(const json_t *settings, const json_t *places, struct error *err)
{
    size_t i;
    json_t *event;

    json_array_foreach (spec_notify_on(settings), i, event)
        if (words_find(notify_event_names, json_string_value(event)) < 0)
            return refuse(places, KEY(notify_on), err,
                          "notify_on takes ended, failed, nan, stalled and preempted, not '%s'",
                          json_string_value(event));
    if (i && !spec_notify(settings))
        return refuse(places, KEY(notify_on), err, "notify_on needs a command to run; add notify");
    return 0;
}

int settings_check(const json_t *settings, const json_t *places, struct error *err)
{
    long limit = spec_time(settings);

    if (limit && spec_warn(settings) >= limit)
        return refuse(
            places, KEY(warn), err,
            "warn (%s) must be shorter than the time limit (%s); lower --warn or raise --time",
            spec_warn_text(settings), spec_time_text(settings));
    if (check_growth(settings, places, err) < 0)
        return -1;
    if (SPEC_HAS(settings, ref) && !spec_snapshot(settings))
        return refuse(places, KEY(ref), err, "ref needs a snapshot; drop it or --no-snapshot");
    if (spec_with_edits(settings) && !SPEC_HAS(settings, ref))
        return refuse(
            places, KEY(with_edits), err,
            "with_edits needs a ref to lay them on; without one, runs have your edits anyway");
    if (check_zip(settings, places, err) < 0 || check_joining(settings, places, err) < 0 ||
        check_packing(settings, places, err) < 0 || check_long_run(settings, places, err) < 0 ||
        check_events(settings, places, err) < 0 || passing_check(settings, places, err) < 0)
        return -1;
    return spec_script(settings) ? 0 : check_shape(settings, places, err);
}
